package dev.firn.writer;

import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.storage.LocalFileIO;
import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.parquet.MultiFileReader;
import dev.firn.columnar.parquet.MultiFileReader.Selection;
import dev.firn.columnar.parquet.ParquetRowReader;
import dev.firn.writer.fixtures.ColdStore;
import dev.firn.writer.fixtures.OtherEngine;
import dev.firn.writer.fixtures.RandomValues;
import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.fixtures.TestChange;
import dev.firn.writer.spec.TableSpec;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableProperties;
import org.apache.iceberg.data.GenericDataUtil;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.GenericParquetWriter;
import org.apache.iceberg.io.DataWriter;
import org.apache.iceberg.parquet.Parquet;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;
import org.apache.parquet.io.ParquetDecodingException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.roaringbitmap.RoaringBitmap;

/** Any choice of rows and columns has the values that a full read of the file has. */
class RangedReadTest {
  private static final int ROWS = 4000;
  private static final Schema SCHEMA = schema();

  @TempDir Path folder;

  @ParameterizedTest
  @CsvSource({"firn, 1", "firn, 2", "v1, 3", "v2, 4"})
  void randomSelectionsEqualAFullRead(String writer, long seed) throws IOException {
    Random random = new Random(seed);
    List<List<Object>> rows = rows(random);
    Map<String, String> layout =
        Map.of(
            TableProperties.PARQUET_PAGE_ROW_LIMIT,
            Integer.toString(random.nextInt(20, 200)),
            TableProperties.PARQUET_ROW_GROUP_SIZE_BYTES,
            "150000");
    try (TableFixture lake = new TableFixture(folder, SCHEMA, 3);
        ColdStore store = new ColdStore();
        MultiFileReader remote = new MultiFileReader(store.io(), 1)) {
      lake.copy(TableFixture.keyedByFirst(SCHEMA, layout), rows);
      Table table = lake.table();
      DataFile file = writer.equals("firn") ? onlyFile(lake) : writeAsIceberg(table, writer, rows);
      assertThat(file.splitOffsets()).hasSizeGreaterThan(1);
      assertThat(file.fileSizeInBytes()).as("too large for one request").isGreaterThan(200_000);

      try (ParquetRowReader local = ParquetRowReader.open(table.io(), file)) {
        List<List<Object>> all = read(local, whole(file), lake.allocator());
        assertThat(all).isEqualTo(rows);
        List<Selection> selections =
            Stream.generate(() -> new Selection(file, someFields(random), someRows(random)))
                .limit(30)
                .toList();
        remote.forEach(
            selections,
            selection -> selection,
            (selection, reader) -> {
              assertReads(local, selection, all, lake.allocator());
              assertReads(reader, selection, all, lake.allocator());
              // Other rows than were prefetched, of which some may lie within those.
              RoaringBitmap others = RoaringBitmap.xor(selection.rows(), someRows(random));
              assertReads(
                  reader, new Selection(file, selection.fields(), others), all, lake.allocator());
            });
      }
    }
  }

  @Test
  void aDamagedFileIsNamedAndGivesNoValues() throws IOException {
    try (TableFixture lake = new TableFixture(folder, TableFixture.NOTES, 3)) {
      lake.copy(
          TableFixture.keyedByFirst(
              TableFixture.NOTES, Map.of(TableProperties.PARQUET_COMPRESSION, "uncompressed")),
          LongStream.range(0, 100).mapToObj(id -> TestChange.row(id, "a", "b")).toList());
      DataFile file = onlyFile(lake);
      Path path = LocalFileIO.localPath(file.location()).orElseThrow();
      byte[] sound = Files.readAllBytes(path);
      Selection all =
          new Selection(file, TableFixture.NOTES.columns(), RoaringBitmap.bitmapOfRange(0, 100));
      Map<Integer, String> signs =
          Map.of(
              4,
              "cannot be parsed",
              400,
              "checksum",
              sound.length - 5,
              "bytes that it does not have",
              sound.length - 1,
              "does not end as a Parquet file does");
      for (Map.Entry<Integer, String> sign : signs.entrySet()) {
        byte[] damaged = sound.clone();
        damaged[sign.getKey()] ^= 0x6a;
        Files.write(path, damaged);
        assertThatThrownBy(
                () -> {
                  try (ParquetRowReader reader = ParquetRowReader.open(lake.io(), file)) {
                    read(reader, all, lake.allocator());
                  }
                })
            .isInstanceOf(ParquetDecodingException.class)
            .hasMessageContainingAll(file.location(), "is damaged", sign.getValue());
      }
    }
  }

  @Test
  void partialUpdatesFitInTheMemoryThatOtherTablesCommitsHaveLeft() {
    String body = "x".repeat(4000);
    TableSpec spec = TableFixture.keyedByFirst(TableFixture.NOTES);
    try (TableFixture lake = new TableFixture(folder, TableFixture.NOTES, 3)) {
      lake.copy(
          spec,
          LongStream.range(0, 5000).mapToObj(id -> TestChange.row(id, "a", id + body)).toList());
      lake.allocator().setLimit(40L << 20);

      lake.commit(
          spec,
          LongStream.range(0, 5000)
              .mapToObj(id -> TestChange.update(id, "b", TestChange.ABSENT))
              .toArray(TestChange[]::new));

      lake.allocator().setLimit(Long.MAX_VALUE);
      lake.assertHolds(
          LongStream.range(0, 5000).mapToObj(id -> TestChange.row(id, "b", id + body)).toList());
    }
  }

  @Test
  void aPositionDeleteFileTakesLittleMemoryAsManyAreWrittenAtOnce() {
    TableSpec spec = TableFixture.keyedByFirst(TableFixture.NOTES);
    try (TableFixture lake = new TableFixture(folder, TableFixture.NOTES, 2)) {
      lake.copy(
          spec, LongStream.range(0, 17_000).mapToObj(id -> TestChange.row(id, "a", "b")).toList());
      lake.allocator().setLimit(3L << 20);

      lake.commit(
          spec,
          LongStream.range(1, 17_000)
              .mapToObj(id -> TestChange.delete(id, "a", "b"))
              .toArray(TestChange[]::new));

      lake.allocator().setLimit(Long.MAX_VALUE);
      lake.assertRows(TestChange.row(0L, "a", "b"));
    }
  }

  private static Schema schema() {
    List<NestedField> fields = new ArrayList<>(List.of(required(1, "id", Types.LongType.get())));
    for (Type type : RandomValues.PRIMITIVES) {
      fields.add(optional(fields.size() + 1, "c" + fields.size(), type));
    }
    int next = fields.size() + 1;
    Type text = Types.StringType.get();
    fields.add(optional(next, "kind", text));
    fields.add(optional(next + 1, "texts", Types.ListType.ofOptional(next + 3, text)));
    fields.add(
        optional(next + 2, "numbers", Types.ListType.ofOptional(next + 4, Types.LongType.get())));
    return new Schema(fields);
  }

  /** Each column has stretches without nulls, with mostly nulls, and with nothing else. */
  private static List<List<Object>> rows(Random random) {
    RandomValues values = new RandomValues(random.nextLong());
    List<NestedField> fields = SCHEMA.columns();
    int[] nullPercent = new int[fields.size()];
    List<List<Object>> rows = new ArrayList<>();
    for (long id = 0; id < ROWS; id++) {
      List<Object> row = new ArrayList<>(List.of(id));
      for (int column = 1; column < fields.size(); column++) {
        if (random.nextInt(300) == 0) {
          nullPercent[column] = List.of(0, 0, 95, 100).get(random.nextInt(4));
        }
        NestedField field = fields.get(column);
        Object value =
            field.name().equals("kind") ? "kind " + random.nextInt(9) : values.next(field.type());
        row.add(random.nextInt(100) < nullPercent[column] ? null : value);
      }
      rows.add(row);
    }
    return rows;
  }

  private static List<NestedField> someFields(Random random) {
    List<NestedField> fields = new ArrayList<>(SCHEMA.columns());
    Collections.shuffle(fields, random);
    return fields.subList(0, 1 + random.nextInt(fields.size()));
  }

  /** From no row to most, as single rows and runs, and often with the first or the last. */
  private static RoaringBitmap someRows(Random random) {
    RoaringBitmap rows = new RoaringBitmap();
    int longestRun = 1 << random.nextInt(10);
    for (int runs = random.nextInt(1 << random.nextInt(6)); runs > 0; runs--) {
      long first = Math.max(0, Math.min(ROWS - 1, random.nextInt(-200, ROWS + 200)));
      rows.add(first, Math.min(ROWS, first + 1 + random.nextInt(longestRun)));
    }
    return rows;
  }

  private static Selection whole(DataFile file) {
    return new Selection(file, SCHEMA.columns(), RoaringBitmap.bitmapOfRange(0, ROWS));
  }

  private static DataFile onlyFile(TableFixture lake) {
    assertThat(OtherEngine.files(lake.table())).hasSize(1);
    return OtherEngine.files(lake.table()).get(0).file();
  }

  private static DataFile writeAsIceberg(Table table, String pages, List<List<Object>> rows)
      throws IOException {
    DataWriter<Record> writer =
        Parquet.writeData(table.io().newOutputFile(table.location() + "/other.parquet"))
            .forTable(table)
            .set(TableProperties.PARQUET_PAGE_VERSION, pages)
            .createWriterFunc(GenericParquetWriter::create)
            .build();
    try (writer) {
      for (List<Object> row : rows) {
        Record record = GenericRecord.create(table.schema());
        IntStream.range(0, row.size()).forEach(column -> record.set(column, row.get(column)));
        writer.write(record);
      }
    }
    return writer.toDataFile();
  }

  private static void assertReads(
      ParquetRowReader file, Selection part, List<List<Object>> all, BufferAllocator allocator) {
    int[] columns = part.fields().stream().mapToInt(SCHEMA.columns()::indexOf).toArray();
    assertThat(read(file, part, allocator))
        .isEqualTo(
            part.rows().stream()
                .mapToObj(row -> IntStream.of(columns).mapToObj(all.get(row)::get).toList())
                .toList());
  }

  private static List<List<Object>> read(
      ParquetRowReader file, Selection part, BufferAllocator allocator) {
    List<List<Object>> rows = new ArrayList<>();
    file.read(
        part.fields(),
        part.rows(),
        allocator,
        (vectors, positions, count) -> {
          for (int i = 0; i < count; i++) {
            int row = i;
            assertThat(positions[row]).isEqualTo(part.rows().select(rows.size()));
            List<Object> values = new ArrayList<>();
            for (int column = 0; column < vectors.size(); column++) {
              Type type = part.fields().get(column).type();
              values.add(
                  GenericDataUtil.internalToGeneric(
                      type, VectorValues.get(vectors.get(column), row)));
            }
            rows.add(values);
          }
        });
    return rows;
  }
}
