import org.apache.spark.sql.SparkSession;
import org.apache.sysds.api.mlcontext.MLContext;
import org.apache.sysds.api.mlcontext.ScriptFactory;

/** Times SystemDS's cumsum of matrix.bin in a Spark session, where it chooses what runs on Spark. */
public class SystemDsOnSpark {
    public static void main(String[] arguments) throws Exception {
        SparkSession spark = SparkSession.builder()
            .master("local[2]")
            .config("spark.driver.bindAddress", "127.0.0.1")
            .config("spark.driver.host", "127.0.0.1")
            .config("spark.ui.enabled", false)
            .getOrCreate();
        MLContext context = new MLContext(spark);

        double seconds = 0;
        for (int round = 0; round < 2; round++) {
            new ProcessBuilder("rm", "-rf", "systemds-sums.bin").start().waitFor();
            long start = System.nanoTime();
            run(context, "Y = cumsum(read('matrix.bin')); write(Y, 'systemds-sums.bin', format='binary')");
            seconds = (System.nanoTime() - start) / 1e9;
        }
        run(context, "X = read('matrix.bin'); Y = read('systemds-sums.bin');"
            + "if (max(abs(Y[nrow(Y),] - colSums(X))) > 1e-9) { stop('the sums are wrong') }");
        System.out.println(seconds);
        spark.stop();
        System.exit(0);
    }

    private static void run(MLContext context, String script) {
        context.execute(ScriptFactory.dml(script));
    }
}
