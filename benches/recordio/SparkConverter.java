import com.amazonaws.services.sagemaker.sparksdk.protobuf.ProtobufConverter;
import com.amazonaws.services.sagemaker.sparksdk.protobuf.RecordIOOutputFormat.SageMakerProtobufRecordWriter;
import java.io.BufferedOutputStream;
import java.io.ByteArrayOutputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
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
 * <p>`write FILE` reads the file into Spark's rows and writes those, and `read FILE` reads it into one
 * matrix. Each checks its result, and prints its seconds after two runs that warm up.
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

  /** The seconds that writing takes, with a part for each core, as Spark's tasks would write. */
  static double write(List<Row> rows, Path expected) throws Exception {
    int cores = Runtime.getRuntime().availableProcessors();
    long start = System.nanoTime();
    List<Path> parts =
        IntStream.range(0, cores)
            .parallel()
            .mapToObj(
                part ->
                    writePart(
                        rows.subList(rows.size() * part / cores, rows.size() * (part + 1) / cores),
                        expected.resolveSibling("part-" + part)))
            .toList();
    double seconds = (System.nanoTime() - start) / 1e9;
    var written = new ByteArrayOutputStream();
    for (Path part : parts) {
      Files.copy(part, written);
      Files.delete(part);
    }
    if (!Arrays.equals(written.toByteArray(), Files.readAllBytes(expected))) {
      throw new IllegalStateException("the bytes differ from " + expected);
    }
    return seconds;
  }

  static Path writePart(List<Row> rows, Path output) {
    try (var stream = new BufferedOutputStream(new FileOutputStream(output.toFile()), 1 << 16)) {
      var writer = new SageMakerProtobufRecordWriter(stream);
      for (Row row : rows) {
        var record = ProtobufConverter.rowToProtobuf(row, "features", scala.Option.apply("label"));
        writer.write(NullWritable.get(), new BytesWritable(record.toByteArray()));
      }
      return output;
    } catch (IOException | InterruptedException error) {
      throw new IllegalStateException(error);
    }
  }

  public static void main(String[] arguments) throws Exception {
    Path file = Path.of(arguments[1]);
    List<Row> rows = read(file);
    double seconds = 0;
    for (int run = 0; run < 3; run++) {
      seconds = arguments[0].equals("write") ? write(rows, file) : readArrays(file, rows);
    }
    System.out.println(seconds);
  }
}
