import static java.nio.file.Files.writeString;

import java.io.File;
import java.io.IOException;
import java.nio.file.Path;
import org.apache.sysds.common.Types.FileFormat;
import org.apache.sysds.common.Types.ValueType;
import org.apache.sysds.conf.ConfigurationManager;
import org.apache.sysds.conf.DMLConfig;
import org.apache.sysds.hops.OptimizerUtils;
import org.apache.sysds.runtime.functionobjects.Builtin;
import org.apache.sysds.runtime.io.MatrixReaderFactory;
import org.apache.sysds.runtime.io.MatrixWriterFactory;
import org.apache.sysds.runtime.matrix.data.MatrixBlock;
import org.apache.sysds.runtime.matrix.operators.UnaryOperator;
import org.apache.sysds.runtime.meta.MatrixCharacteristics;
import org.apache.sysds.runtime.util.HDFSTool;

/** Writes the block inputs with their digests, and times SystemDS. Arguments: FOLDER, the digest of cell.mtx. */
public final class SystemDsPeer {
    private static final String PEER = "SystemDS";
    private static final int BLOCK = 1000;
    private static final int CORES = Runtime.getRuntime().availableProcessors();

    public static void main(String[] arguments) throws Exception {
        DMLConfig config = new DMLConfig();
        ConfigurationManager.setGlobalConfig(config);
        ConfigurationManager.setGlobalConfig(OptimizerUtils.constructCompilerConfig(config));
        String folder = arguments[0] + "/";
        String output = new File("output").getAbsolutePath();

        timeReadAndWrite("sparse", MatrixBlock.randOperations(1_000_000, 10_000, 0.001, -1, 1, "uniform", 2), folder, output);
        MatrixBlock dense = MatrixBlock.randOperations(20_000, 2_000, 1, -1, 1, "uniform", 1);
        timeReadAndWrite("dense", dense, folder, output);

        MatrixBlock sums = cumsum(dense, 1);
        writeString(Path.of(folder, "cumsum.digest"), Long.toUnsignedString(digest(sums)));
        double corner = sums.get(19_999, 1_999);
        sums = null;
        Timing.time("cumsum-dense-memory", PEER, () -> cumsum(dense, CORES),
            result -> Timing.require(Math.abs(result.get(19_999, 1_999) - corner) < 1e-9));
        Timing.time("cumsum-dense-file", PEER, () -> write(cumsum(read(folder + "dense.bin", dense), CORES), output),
            result -> Timing.require(Math.abs(result.get(19_999, 1_999) - corner) < 1e-9));

        Timing.time("read-mtx", PEER,
            () -> MatrixReaderFactory.createMatrixReader(FileFormat.MM)
                .readMatrixFromHDFS(folder + "cell.mtx", 100_000, 10_000, BLOCK, 5_000_000),
            result -> Timing.require(digest(result) == Long.parseUnsignedLong(arguments[1])));
        System.exit(0);
    }

    private static void timeReadAndWrite(String name, MatrixBlock matrix, String folder, String output) throws Exception {
        String input = folder + name + ".bin";
        long digest = digest(write(matrix, input));
        writeString(Path.of(folder, name + ".digest"), Long.toUnsignedString(digest));
        Timing.time("read-" + name, PEER, () -> read(input, matrix), result -> Timing.require(digest(result) == digest));
        Timing.time("write-" + name, PEER, () -> write(matrix, output), result -> {});
        Timing.require(digest(read(output, matrix)) == digest);
    }

    private static MatrixBlock read(String path, MatrixBlock like) throws IOException {
        return MatrixReaderFactory.createMatrixReader(FileFormat.BINARY)
            .readMatrixFromHDFS(path, like.getNumRows(), like.getNumColumns(), BLOCK, like.getNonZeros());
    }

    private static MatrixBlock write(MatrixBlock matrix, String path) throws IOException {
        long rows = matrix.getNumRows(), columns = matrix.getNumColumns(), nnz = matrix.getNonZeros();
        MatrixWriterFactory.createMatrixWriter(FileFormat.BINARY).writeMatrixToHDFS(matrix, path, rows, columns, BLOCK, nnz);
        HDFSTool.writeMetaDataFile(path + ".mtd", ValueType.FP64, new MatrixCharacteristics(rows, columns, BLOCK, nnz), FileFormat.BINARY);
        return matrix;
    }

    private static MatrixBlock cumsum(MatrixBlock matrix, int threads) {
        return matrix.unaryOperations(new UnaryOperator(Builtin.getBuiltinFnObject("ucumk+"), threads, false), new MatrixBlock());
    }

    private static long digest(MatrixBlock matrix) {
        long digest = 0, columns = matrix.getNumColumns();
        if (matrix.isInSparseFormat()) {
            for (var cells = matrix.getSparseBlockIterator(); cells.hasNext(); ) {
                var cell = cells.next();
                digest += Timing.digest(cell.getI(), cell.getJ(), columns, cell.getV());
            }
            return digest;
        }
        for (int row = 0; row < matrix.getNumRows(); row++)
            for (int column = 0; column < columns; column++) digest += Timing.digest(row, column, columns, matrix.get(row, column));
        return digest;
    }
}
