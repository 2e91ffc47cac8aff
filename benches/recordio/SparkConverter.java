import com.amazonaws.services.sagemaker.sparksdk.protobuf.ProtobufConverter;
import com.amazonaws.services.sagemaker.sparksdk.protobuf.RecordIOOutputFormat.SageMakerProtobufRecordWriter;
import java.io.BufferedOutputStream;
import java.io.FileOutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.NullWritable;
import org.apache.spark.ml.linalg.DenseVector;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.SparseVector;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.expressions.GenericRowWithSchema;
import org.apache.spark.sql.types.StructType;

/**
 * Calls sagemaker-spark's converter, writer and reader directly, with no Spark job around them.
 *
 * <p>With no argument it times them on the inputs in the current folder. With files, it reads each
 * into Spark's rows, writes those, and fails unless that gives the same bytes.
 */
public class SparkConverter {
  static final StructType SCHEMA =
      new StructType().add("label", "double").add("features", SQLDataTypes.VectorType());

  static List<Row> read(Path file) throws Exception {
    List<Row> rows = new ArrayList<>();
    var records = ProtobufConverter.recordIOByteArrayToProtobufs(Files.readAllBytes(file));
    while (records.hasNext()) {
      var record = records.next();
      var tensor = record.getFeatures(0).getValue().getFloat32Tensor();
      double[] values = tensor.getValuesList().stream().mapToDouble(Float::doubleValue).toArray();
      int[] keys = tensor.getKeysList().stream().mapToInt(Long::intValue).toArray();
      Object features =
          tensor.getShapeCount() == 0
              ? new DenseVector(values)
              : new SparseVector((int) tensor.getShape(0), keys, values);
      double label = record.getLabel(0).getValue().getFloat32Tensor().getValues(0);
      rows.add(new GenericRowWithSchema(new Object[] {label, features}, SCHEMA));
    }
    return rows;
  }

  /** The seconds that reading a file into one matrix takes, whose values must be the rows'. */
  static double readArrays(Path file, List<Row> expected) throws Exception {
    int count = expected.stream().mapToInt(row -> stored(row).length).sum();
    long start = System.nanoTime();
    float[] values = new float[count];
    float[] labels = new float[expected.size()];
    int[] keys = new int[expected.get(0).get(1) instanceof SparseVector ? count : 0];
    int[] offsets = new int[expected.size() + 1];
    var records = ProtobufConverter.recordIOByteArrayToProtobufs(Files.readAllBytes(file));
    for (int row = 0; records.hasNext(); row++) {
      var record = records.next();
      var tensor = record.getFeatures(0).getValue().getFloat32Tensor();
      for (int at = 0; at < tensor.getValuesCount(); at++) {
        values[offsets[row] + at] = tensor.getValues(at);
      }
      for (int at = 0; at < tensor.getKeysCount(); at++) {
        keys[offsets[row] + at] = (int) tensor.getKeys(at);
      }
      offsets[row + 1] = offsets[row] + tensor.getValuesCount();
      labels[row] = record.getLabel(0).getValue().getFloat32Tensor().getValues(0);
    }
    double seconds = (System.nanoTime() - start) / 1e9;
    int at = 0;
    for (Row row : expected) {
      for (double value : stored(row)) {
        if (values[at++] != value) {
          throw new IllegalStateException("other values were read from " + file);
        }
      }
    }
    return seconds;
  }

  static double[] stored(Row row) {
    return row.get(1) instanceof SparseVector sparse
        ? sparse.values()
        : ((DenseVector) row.get(1)).values();
  }

  /** The seconds that writing takes. The result must equal the file {@code expected}. */
  static double write(List<Row> rows, Path expected) throws Exception {
    Path output = expected.resolveSibling("peer.out");
    long start = System.nanoTime();
    var stream = new BufferedOutputStream(new FileOutputStream(output.toFile()), 1 << 16);
    var writer = new SageMakerProtobufRecordWriter(stream);
    for (Row row : rows) {
      var record = ProtobufConverter.rowToProtobuf(row, "features", scala.Option.apply("label"));
      writer.write(NullWritable.get(), new BytesWritable(record.toByteArray()));
    }
    writer.close(null);
    double seconds = (System.nanoTime() - start) / 1e9;
    if (Files.mismatch(output, expected) != -1) {
      throw new IllegalStateException("the bytes differ from " + expected);
    }
    Files.delete(output);
    return seconds;
  }

  public static void main(String[] files) throws Exception {
    for (String file : files) {
      write(read(Path.of(file)), Path.of(file));
    }
    for (String name : files.length == 0 ? List.of("dense", "sparse") : List.<String>of()) {
      Path file = Path.of(name + ".pbr");
      List<Row> rows = read(file);
      double writing = Double.POSITIVE_INFINITY;
      double reading = Double.POSITIVE_INFINITY;
      for (int run = 0; run < 4; run++) {
        writing = Math.min(writing, write(rows, file));
        reading = Math.min(reading, readArrays(file, rows));
      }
      System.out.printf(Locale.ROOT, "%s-write\tsagemaker-spark\t%.6f%n", name, writing);
      System.out.printf(Locale.ROOT, "%s-read-array\tsagemaker-spark\t%.6f%n", name, reading);
    }
  }
}
