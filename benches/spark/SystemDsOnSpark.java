import org.apache.spark.sql.SparkSession;
import org.apache.sysds.api.mlcontext.MLContext;
import org.apache.sysds.api.mlcontext.ScriptFactory;

/** Writes matrix.bin, and times SystemDS's cumsum of it with every operator forced onto Spark. */
public class SystemDsOnSpark {
    public static void main(String[] arguments) throws Exception {
        SparkSession spark = SparkSession.builder()
            .master("local[2]")
            .config("spark.driver.bindAddress", "127.0.0.1")
            .config("spark.driver.host", "127.0.0.1")
            .config("spark.ui.enabled", false)
            .getOrCreate();
        MLContext context = new MLContext(spark);
        context.setExecutionType(MLContext.ExecutionType.SPARK);
        run(context, "X = rand(rows=20000, cols=2000, min=-1, max=1, seed=1); write(X, 'matrix.bin', format='binary')");

        long best = Long.MAX_VALUE;
        for (int round = 0; round < 4; round++) {
            new ProcessBuilder("rm", "-rf", "systemds-sums.bin").start().waitFor();
            long start = System.nanoTime();
            run(context, "Y = cumsum(read('matrix.bin')); write(Y, 'systemds-sums.bin', format='binary')");
            if (round > 0) best = Math.min(best, System.nanoTime() - start);
        }
        run(context, "X = read('matrix.bin'); Y = read('systemds-sums.bin');"
            + "if (max(abs(Y[nrow(Y),] - colSums(X))) > 1e-9) { stop('the sums are wrong') }");
        System.out.println("cumsum\tSystemDS\t" + best / 1e9);
        spark.stop();
        System.exit(0);
    }

    private static void run(MLContext context, String script) {
        context.execute(ScriptFactory.dml(script));
    }
}
