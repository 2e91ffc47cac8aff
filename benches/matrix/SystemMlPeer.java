import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.File;
import java.io.FileInputStream;
import java.util.Iterator;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.SequenceFile;
import org.apache.sysml.conf.ConfigurationManager;
import org.apache.sysml.conf.DMLConfig;
import org.apache.sysml.hops.OptimizerUtils;
import org.apache.sysml.parser.Expression.ValueType;
import org.apache.sysml.runtime.io.MatrixReaderFactory;
import org.apache.sysml.runtime.matrix.MatrixCharacteristics;
import org.apache.sysml.runtime.matrix.data.IJV;
import org.apache.sysml.runtime.matrix.data.InputInfo;
import org.apache.sysml.runtime.matrix.data.MatrixBlock;
import org.apache.sysml.runtime.matrix.data.MatrixCell;
import org.apache.sysml.runtime.matrix.data.MatrixIndexes;
import org.apache.sysml.runtime.matrix.data.OutputInfo;
import org.apache.sysml.runtime.util.MapReduceTool;

/** With a file of cells as its argument, writes cell.bin. With none, times SystemML's reading of that. */
public final class SystemMlPeer {
    private static final int ROWS = 100_000, COLUMNS = 10_000, CELLS = 5_000_000;

    public static void main(String[] arguments) throws Exception {
        ConfigurationManager.setGlobalConfig(OptimizerUtils.constructCompilerConfig(new DMLConfig()));
        String path = new File("cell.bin").getAbsolutePath();
        if (arguments.length > 0) {
            write(arguments[0], path);
        } else {
            Timing.time(
                () -> MatrixReaderFactory.createMatrixReader(InputInfo.BinaryCellInputInfo)
                    .readMatrixFromHDFS(path, ROWS, COLUMNS, -1, -1, CELLS),
                result -> Timing.require(digest(result) == Timing.digestOf("cell")));
        }
        System.exit(0);
    }

    private static void write(String raw, String path) throws Exception {
        try (DataInputStream cells = new DataInputStream(new BufferedInputStream(new FileInputStream(raw)));
             SequenceFile.Writer writer = SequenceFile.createWriter(new Configuration(),
                 SequenceFile.Writer.file(new Path(path)),
                 SequenceFile.Writer.keyClass(MatrixIndexes.class),
                 SequenceFile.Writer.valueClass(MatrixCell.class),
                 SequenceFile.Writer.compression(SequenceFile.CompressionType.NONE))) {
            for (int cell = 0; cell < CELLS; cell++)
                writer.append(new MatrixIndexes(cells.readLong(), cells.readLong()), new MatrixCell(cells.readDouble()));
        }
        MapReduceTool.writeMetaDataFile(path + ".mtd", ValueType.DOUBLE,
            new MatrixCharacteristics(ROWS, COLUMNS, -1, -1, CELLS), OutputInfo.BinaryCellOutputInfo);
        // SystemML's own writers leave no sidecar either.
        new File(".cell.bin.crc").delete();
    }

    private static long digest(MatrixBlock matrix) {
        long digest = 0;
        for (Iterator<IJV> cells = matrix.getSparseBlockIterator(); cells.hasNext(); ) {
            IJV cell = cells.next();
            digest += Timing.digest(cell.getI(), cell.getJ(), COLUMNS, cell.getV());
        }
        return digest;
    }
}
