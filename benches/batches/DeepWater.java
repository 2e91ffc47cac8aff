import hex.DataInfo;
import hex.DataInfo.TransformType;
import java.io.File;
import java.lang.reflect.AccessibleObject;
import java.lang.reflect.Constructor;
import java.lang.reflect.Method;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Random;
import water.Futures;
import water.H2O;
import water.Key;
import water.fvec.Frame;
import water.fvec.NFSFileVec;
import water.parser.ParseDataset;
import water.parser.ParseSetup;

/** DeepWater TABLE FOLDER WORKLOAD: prints the seconds of H2O's own iterator, once it is warm. */
public class DeepWater {
  static final int BATCH = 256, WIDTH = 303;

  public static void main(String[] arguments) {
    try {
      startNode(arguments[1]);
      System.out.println(time(new File(arguments[0]), arguments[2]) / 1e9);
      System.exit(0);
    } catch (Throwable error) {
      error.printStackTrace();
      System.exit(1);
    }
  }

  /** Loopback only, with no web server, and a list of peers that keeps it from multicasting. */
  static void startNode(String folder) throws Exception {
    int port;
    try (ServerSocket free = new ServerSocket(0, 1, InetAddress.getByName("127.0.0.1"))) {
      port = free.getLocalPort() - 1; // Nodes talk on the port after their own.
    }
    Path peers = Files.writeString(Path.of(folder, "peers"), "127.0.0.1:" + port + "\n");
    System.setProperty("sys.ai.h2o.debug.allowJavaVersions", "" + Runtime.version().feature());
    H2O.main(new String[] {
      "-name", "batches" + port, "-ip", "127.0.0.1", "-web_ip", "127.0.0.1", "-port", "" + port,
      "-flatfile", peers.toString(), "-disable_web", "-ice_root", folder, "-flow_dir", folder,
      "-log_level", "ERRR", "-quiet"
    });
    H2O.waitForCloudSize(1, 30000);
  }

  static long time(File table, String workload) throws Exception {
    DataInfo encoder = fit(table);
    if (workload.equals("csv_to_first_batch")) {
      iterate(encoder, 0, false, 1);
      long start = System.nanoTime();
      iterate(fit(table), 1, false, 1);
      return System.nanoTime() - start;
    }
    long batches = (encoder._adaptedFrame.numRows() + BATCH - 1) / BATCH;
    iterate(encoder, 0, true, batches); // Fills its cache of rows.
    long start = System.nanoTime();
    iterate(encoder, 1, true, batches);
    return System.nanoTime() - start;
  }

  static DataInfo fit(File table) {
    Key[] inputs = {NFSFileVec.make(table)._key};
    ParseSetup setup = ParseSetup.guessSetup(inputs, false, 1);
    Frame parsed = ParseDataset.parse(Key.make(), inputs, true, setup);
    Frame frame = new Frame(Key.<Frame>make(), parsed.names().clone(), parsed.vecs().clone());
    frame.add("label", frame.remove("label")); // The response goes last.
    return new DataInfo(
        frame, null, 1, true, TransformType.STANDARDIZE, TransformType.NONE,
        false, false, true, false, false, false);
  }

  /** Takes so many shuffled batches. The iterator is not public, so it is reached by reflection. */
  static void iterate(DataInfo encoder, int seed, boolean cache, long batches) throws Exception {
    ArrayList<Integer> rows = new ArrayList<>();
    for (int row = 0; row < encoder._adaptedFrame.numRows(); row++) rows.add(row);
    Collections.shuffle(rows, new Random(seed));
    ArrayList<Float> labels = new ArrayList<>(Collections.nCopies(rows.size(), 1f));

    Class<?> type = Class.forName("hex.deepwater.DeepWaterDatasetIterator");
    Constructor<?> constructor = type.getDeclaredConstructors()[0];
    Method next = type.getMethod("Next", Futures.class), data = type.getMethod("getData");
    AccessibleObject.setAccessible(new AccessibleObject[] {constructor, next, data}, true);
    Object iterator = constructor.newInstance(rows, labels, encoder, BATCH, cache);
    Futures pending = new Futures();
    for (long batch = 0; batch < batches; batch++) {
      if (!(Boolean) next.invoke(iterator, pending)) {
        throw new IllegalStateException("too few batches");
      }
    }
    if (((float[]) data.invoke(iterator)).length != BATCH * WIDTH) {
      throw new IllegalStateException("the rows have the wrong width");
    }
  }
}
