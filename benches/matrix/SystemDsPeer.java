import static java.nio.file.Files.readString;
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
import org.apache.sysds.runtime.io.IOUtilFunctions;
import org.apache.sysds.runtime.io.MatrixReaderFactory;
import org.apache.sysds.runtime.io.MatrixWriterFactory;
import org.apache.sysds.runtime.matrix.data.MatrixBlock;
import org.apache.sysds.runtime.matrix.operators.UnaryOperator;
import org.apache.sysds.runtime.meta.MatrixCharacteristics;
import org.apache.sysds.runtime.util.HDFSTool;

/** `make` writes the block inputs with their digests. A workload's name times SystemDS on it. */
public final class SystemDsPeer {
    private static final int BLOCK = 1000;
    private static final int CORES = Runtime.getRuntime().availableProcessors();
    private static final String OUTPUT = path("output");

    public static void main(String[] arguments) throws Exception {
        DMLConfig config = new DMLConfig();
        ConfigurationManager.setGlobalConfig(config);
        ConfigurationManager.setGlobalConfig(OptimizerUtils.constructCompilerConfig(config));
        // feedline writes no .crc files beside its output, so SystemDS is spared them.
        IOUtilFunctions.getFileSystem(OUTPUT).setWriteChecksum(false);
        String job = arguments[0], kind = job.contains("sparse") ? "sparse" : "dense";
        switch (job) {
            case "make" -> make();
            case "read-dense", "read-sparse" -> Timing.time(() -> read(kind + ".bin", kind), result -> check(result, kind));
            case "write-dense", "write-sparse" -> {
                MatrixBlock matrix = read(kind + ".bin", kind);
                Timing.time(() -> write(matrix, OUTPUT), result -> check(takeOutput(kind), kind));
            }
            case "cumsum-dense-memory" -> {
                MatrixBlock matrix = read("dense.bin", kind);
                Timing.time(() -> cumsum(matrix, CORES), SystemDsPeer::checkSums);
            }
            case "cumsum-dense-file" ->
                Timing.time(() -> write(cumsum(read("dense.bin", kind), CORES), OUTPUT), result -> checkSums(takeOutput(kind)));
            case "read-mtx" -> Timing.time(
                () -> MatrixReaderFactory.createMatrixReader(FileFormat.MM)
                    .readMatrixFromHDFS(path("cell.mtx"), 100_000, 10_000, BLOCK, 5_000_000),
                result -> check(result, "cell"));
            default -> throw new IllegalArgumentException(job);
        }
        System.exit(0);
    }

    private static void make() throws IOException {
        MatrixBlock sparse = MatrixBlock.randOperations(1_000_000, 10_000, 0.001, -1, 1, "uniform", 2);
        noteDigest(write(sparse, path("sparse.bin")), "sparse");
        writeString(Path.of("sparse.count"), "" + sparse.getNonZeros());
        MatrixBlock dense = MatrixBlock.randOperations(20_000, 2_000, 1, -1, 1, "uniform", 1);
        noteDigest(write(dense, path("dense.bin")), "dense");
        MatrixBlock sums = cumsum(dense, 1);
        noteDigest(sums, "cumsum");
        writeString(Path.of("cumsum.corner"), "" + sums.get(19_999, 1_999));
    }

    private static String path(String name) {
        return new File(name).getAbsolutePath();
    }

    private static void noteDigest(MatrixBlock matrix, String name) throws IOException {
        writeString(Path.of(name + ".digest"), Long.toUnsignedString(digest(matrix)));
    }

    private static void check(MatrixBlock matrix, String name) throws IOException {
        Timing.require(digest(matrix) == Timing.digestOf(name));
    }

    /** Its sums on several threads differ from those on one in their last bits. */
    private static void checkSums(MatrixBlock sums) throws IOException {
        Timing.require(Math.abs(sums.get(19_999, 1_999) - Double.parseDouble(readString(Path.of("cumsum.corner")))) < 1e-9);
    }

    /** Deletes it too, so that no run pays for that. */
    private static MatrixBlock takeOutput(String kind) throws IOException {
        MatrixBlock matrix = read("output", kind);
        HDFSTool.deleteFileWithMTDIfExistOnHDFS(OUTPUT);
        return matrix;
    }

    private static MatrixBlock read(String name, String kind) throws IOException {
        var reader = MatrixReaderFactory.createMatrixReader(FileFormat.BINARY);
        return kind.equals("dense")
            ? reader.readMatrixFromHDFS(path(name), 20_000, 2_000, BLOCK, 40_000_000)
            : reader.readMatrixFromHDFS(path(name), 1_000_000, 10_000, BLOCK, Long.parseLong(readString(Path.of("sparse.count"))));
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
