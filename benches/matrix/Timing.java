import java.util.concurrent.Callable;
import java.util.function.Consumer;

/** What both generations' timings share. */
final class Timing {
    /** Prints the best of three runs after one to warm up, and checks and gives the last result. */
    static <T> T time(String workload, String peer, Callable<T> run, Consumer<T> check) throws Exception {
        long best = Long.MAX_VALUE;
        T result = null;
        for (int round = 0; round < 4; round++) {
            result = null;
            System.gc();
            long start = System.nanoTime();
            result = run.call();
            if (round > 0) best = Math.min(best, System.nanoTime() - start);
        }
        check.accept(result);
        System.out.println(workload + "\t" + peer + "\t" + best / 1e9);
        return result;
    }

    /** A cell's share of a matrix's digest, which is the wrapping sum of them. */
    static long digest(long row, long column, long columns, double value) {
        return value == 0 ? 0 : Double.doubleToLongBits(value) * (2 * (row * columns + column) + 1);
    }

    static void require(boolean holds) {
        if (!holds) throw new AssertionError("a peer's result is wrong");
    }
}
