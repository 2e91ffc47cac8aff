import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.concurrent.Callable;

/** What both generations' timings share. */
final class Timing {
    /** Prints the seconds of a run after one that warms up. `check` is outside the clock. */
    static <T> void time(Callable<T> run, Check<T> check) throws Exception {
        double seconds = 0;
        for (int round = 0; round < 2; round++) {
            System.gc();
            long start = System.nanoTime();
            T result = run.call();
            seconds = (System.nanoTime() - start) / 1e9;
            check.accept(result);
        }
        System.out.println(seconds);
    }

    interface Check<T> {
        void accept(T result) throws Exception;
    }

    /** The digest that was noted for an input. */
    static long digestOf(String name) throws IOException {
        return Long.parseUnsignedLong(new String(Files.readAllBytes(Paths.get(name + ".digest"))));
    }

    /** A cell's share of a matrix's digest, which is the wrapping sum of them. */
    static long digest(long row, long column, long columns, double value) {
        return value == 0 ? 0 : Double.doubleToLongBits(value) * (2 * (row * columns + column) + 1);
    }

    static void require(boolean holds) {
        if (!holds) throw new AssertionError("a peer's result is wrong");
    }
}
