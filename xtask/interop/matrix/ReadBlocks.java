import java.io.PrintWriter;
import org.apache.sysml.conf.ConfigurationManager;
import org.apache.sysml.conf.DMLConfig;
import org.apache.sysml.hops.OptimizerUtils;
import org.apache.sysml.runtime.io.MatrixReaderFactory;
import org.apache.sysml.runtime.matrix.data.InputInfo;
import org.apache.sysml.runtime.matrix.data.MatrixBlock;

/**
 * Has SystemML's reader class turn blocks into ijv, since its scripts take only square ones.
 * Arguments: INPUT OUTPUT ROWS COLUMNS BLOCK_ROWS BLOCK_COLUMNS
 */
public final class ReadBlocks {
    public static void main(String[] arguments) throws Exception {
        ConfigurationManager.setGlobalConfig(OptimizerUtils.constructCompilerConfig(new DMLConfig()));
        int[] sizes = new int[4];
        for (int at = 0; at < 4; at++) sizes[at] = Integer.parseInt(arguments[2 + at]);
        MatrixBlock matrix = MatrixReaderFactory.createMatrixReader(InputInfo.BinaryBlockInputInfo)
            .readMatrixFromHDFS(arguments[0], sizes[0], sizes[1], sizes[2], sizes[3], -1);
        try (PrintWriter out = new PrintWriter(arguments[1])) {
            for (int row = 0; row < sizes[0]; row++)
                for (int column = 0; column < sizes[1]; column++)
                    out.println((row + 1) + " " + (column + 1) + " " + matrix.quickGetValue(row, column));
        }
        System.exit(0);
    }
}
