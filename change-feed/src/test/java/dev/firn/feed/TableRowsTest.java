package dev.firn.feed;

import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.columnar.keys.ColumnBounds;
import dev.firn.columnar.parquet.ParquetRowReader;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.LocalDate;
import java.time.LocalTime;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.UUID;
import java.util.function.IntPredicate;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DataFiles;
import org.apache.iceberg.RowDelta;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableProperties;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.GenericParquetWriter;
import org.apache.iceberg.deletes.BaseDVFileWriter;
import org.apache.iceberg.deletes.DVFileWriter;
import org.apache.iceberg.deletes.PositionDelete;
import org.apache.iceberg.deletes.PositionDeleteWriter;
import org.apache.iceberg.io.DataWriter;
import org.apache.iceberg.io.OutputFile;
import org.apache.iceberg.parquet.Parquet;
import org.apache.iceberg.types.Types;
import org.apache.parquet.format.FileMetaData;
import org.apache.parquet.format.Util;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Reads what Iceberg's own writers wrote. */
class TableRowsTest {
  private static final int ROWS = 1500;
  private static final Schema SCHEMA =
      new Schema(
          required(1, "id", Types.LongType.get()),
          optional(2, "flag", Types.BooleanType.get()),
          optional(3, "real", Types.FloatType.get()),
          optional(4, "text", Types.StringType.get()),
          optional(5, "kind", Types.StringType.get()),
          optional(6, "day", Types.DateType.get()),
          optional(7, "time", Types.TimeType.get()),
          optional(8, "at", Types.TimestampType.withZone()),
          optional(9, "small", Types.DecimalType.of(9, 2)),
          optional(10, "large", Types.DecimalType.of(30, 2)),
          optional(11, "uuid", Types.UUIDType.get()),
          optional(12, "bytes", Types.BinaryType.get()),
          optional(13, "list", Types.ListType.ofOptional(20, Types.DateType.get())),
          optional(
              14,
              "map",
              Types.MapType.ofOptional(21, 22, Types.StringType.get(), Types.IntegerType.get())),
          optional(15, "empty", Types.DoubleType.get()));

  @TempDir Path folder;
  private Lake lake;
  private Table table;

  @BeforeEach
  void createTable() {
    lake = Lake.embedded(folder);
    table =
        lake.catalog()
            .buildTable(TableIdentifier.of("public", "items"), SCHEMA)
            .withProperty(TableProperties.FORMAT_VERSION, "2")
            .withProperty(TableProperties.PARQUET_PAGE_ROW_LIMIT, "100")
            .withProperty(TableProperties.PARQUET_ROW_GROUP_SIZE_BYTES, "40000")
            .create();
  }

  @AfterEach
  void closeLake() {
    lake.close();
  }

  @Test
  void anEmptyTableHasNoRows() {
    assertRows(id -> false);
  }

  @ParameterizedTest
  @CsvSource({
    "v1, zstd", "v1, gzip", "v1, uncompressed",
    "v2, zstd", "v2, snappy", "v2, lz4_raw"
  })
  void readsEveryPageFormatAroundADeletionVector(String pages, String codec) throws IOException {
    table
        .updateProperties()
        .set(TableProperties.FORMAT_VERSION, "3")
        .set(TableProperties.PARQUET_COMPRESSION, codec)
        .commit();
    DataFile file = write(0, ROWS, pages);
    assertThat(file.splitOffsets()).hasSizeGreaterThan(1);
    table.newAppend().appendFile(file).commit();
    assertRows(id -> true);

    deleteByVector(file);
    assertRows(TableRowsTest::survives);
  }

  @Test
  void readsAFileWithoutPageIndexes() throws IOException {
    table.updateProperties().set(TableProperties.FORMAT_VERSION, "3").commit();
    DataFile file = withoutPageIndexes(write(0, ROWS, "v1"));
    table.newAppend().appendFile(file).commit();
    deleteByVector(file);
    assertRows(TableRowsTest::survives);

    try (ParquetRowReader parquet = ParquetRowReader.open(table.io(), file)) {
      assertThat(parquet.rowRangeBounds(List.of(SCHEMA.findField(1)), bounds -> true))
          .hasSameSizeAs(file.splitOffsets())
          .allSatisfy(
              zone -> {
                ColumnBounds bounds = zone.bounds().get(0);
                assertThat(bounds.lower().order(ByteOrder.LITTLE_ENDIAN).getLong())
                    .isEqualTo(zone.first());
                assertThat(bounds.upper().order(ByteOrder.LITTLE_ENDIAN).getLong())
                    .isEqualTo(zone.end() - 1);
              });
    }
  }

  @Test
  void aPositionDeleteFileMayServeSeveralDataFiles() throws IOException {
    int half = ROWS / 2;
    List<DataFile> files = List.of(write(0, half, "v1"), write(half, ROWS, "v1"));
    RowDelta delta = table.newRowDelta();
    files.forEach(delta::addRows);
    for (int parity = 0; parity < 2; parity++) {
      PositionDeleteWriter<Record> deletes =
          Parquet.writeDeletes(newFile("deletes-" + parity + ".parquet"))
              .withSpec(table.spec())
              .buildPositionWriter();
      try (deletes) {
        for (int id = parity; id < ROWS; id += 2) {
          if (!survives(id)) {
            deletes.write(
                PositionDelete.<Record>create().set(files.get(id / half).location(), id % half));
          }
        }
      }
      delta.addDeletes(deletes.toDeleteFile());
    }
    delta.commit();
    assertRows(TableRowsTest::survives);
  }

  @Test
  void equalityDeletesAreRefused() throws IOException {
    table.newAppend().appendFile(write(0, 10, "v1")).commit();
    Schema key = table.schema().select("id");
    var deletes =
        Parquet.writeDeletes(newFile("equality.parquet"))
            .withSpec(table.spec())
            .rowSchema(key)
            .equalityFieldIds(1)
            .createWriterFunc(GenericParquetWriter::create)
            .<Record>buildEqualityWriter();
    try (deletes) {
      deletes.write(GenericRecord.create(key).copy("id", 3L));
    }
    table.newRowDelta().addDeletes(deletes.toDeleteFile()).commit();
    assertThatThrownBy(() -> assertRows(id -> true))
        .isInstanceOf(FirnException.NeedsDecision.class)
        .hasMessageContainingAll("equality deletes", "equality.parquet", "Compact");
  }

  private void assertRows(IntPredicate ids) {
    List<List<Object>> rows = new ArrayList<>();
    TableRows.current(table).forEachRow(rows::add);
    rows.sort(Comparator.comparing(values -> (Long) values.get(0)));
    assertThat(rows)
        .isEqualTo(IntStream.range(0, ROWS).filter(ids).mapToObj(TableRowsTest::values).toList());
  }

  /** Takes single rows, whole pages and a whole row group. */
  private static boolean survives(int id) {
    return id % 7 != 0 && id / 100 != 1 && (id < 400 || id > 1250);
  }

  private static List<Object> values(int id) {
    Random random = new Random(id * 0x9E3779B97F4A7C15L);
    LocalDate day = LocalDate.ofEpochDay(id - 700);
    List<Object> values =
        Arrays.asList(
            (long) id,
            random.nextBoolean(),
            id % 5 == 0 ? Float.NaN : random.nextFloat(),
            "prefix é " + random.nextLong(),
            "kind " + id % 3,
            day,
            LocalTime.ofSecondOfDay(id),
            day.atTime(1, 2, 3, 4000).atOffset(ZoneOffset.UTC),
            BigDecimal.valueOf(id - 700, 2),
            BigDecimal.valueOf(random.nextLong(), 2).multiply(BigDecimal.valueOf(1000)),
            new UUID(random.nextLong(), id),
            ByteBuffer.wrap(new byte[id % 4]),
            Arrays.asList(day, null, day).subList(0, id % 4),
            id % 3 == 0 ? Map.of() : Collections.singletonMap("k" + id, id % 2 == 0 ? null : id),
            null);
    for (int column = 1; column < values.size(); column++) {
      if (random.nextInt(5) == 0) {
        values.set(column, null);
      }
    }
    return values;
  }

  private DataFile write(int from, int to, String pages) throws IOException {
    DataWriter<Record> writer =
        Parquet.writeData(newFile("data-" + from + ".parquet"))
            .forTable(table)
            .set(TableProperties.PARQUET_PAGE_VERSION, pages)
            .createWriterFunc(GenericParquetWriter::create)
            .build();
    try (writer) {
      for (int id = from; id < to; id++) {
        Record record = GenericRecord.create(table.schema());
        List<Object> values = values(id);
        IntStream.range(0, values.size()).forEach(column -> record.set(column, values.get(column)));
        writer.write(record);
      }
    }
    return writer.toDataFile();
  }

  private void deleteByVector(DataFile file) throws IOException {
    Supplier<OutputFile> output = () -> newFile("deletes.puffin");
    DVFileWriter writer = new BaseDVFileWriter(output, unused -> null);
    try (writer) {
      IntStream.range(0, ROWS)
          .filter(id -> !survives(id))
          .forEach(id -> writer.delete(file.location(), id, table.spec(), null));
    }
    table
        .newRowDelta()
        .validateFromSnapshot(table.currentSnapshot().snapshotId())
        .addDeletes(writer.result().deleteFiles().get(0))
        .commit();
  }

  /** Appends a second footer, which does not point to the indexes. */
  private DataFile withoutPageIndexes(DataFile file) throws IOException {
    Path path = Path.of(file.location().substring("file://".length()));
    byte[] bytes = Files.readAllBytes(path);
    ByteBuffer tail = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
    int end = bytes.length - 8;
    int length = tail.getInt(end);
    FileMetaData footer =
        Util.readFileMetaData(new ByteArrayInputStream(bytes, end - length, length));
    footer.getRow_groups().stream()
        .flatMap(group -> group.getColumns().stream())
        .forEach(
            chunk -> {
              chunk.unsetColumn_index_offset();
              chunk.unsetColumn_index_length();
              chunk.unsetOffset_index_offset();
              chunk.unsetOffset_index_length();
            });
    try (OutputStream out = Files.newOutputStream(path, StandardOpenOption.APPEND)) {
      Util.writeFileMetaData(footer, out);
      tail.putInt(end, (int) Files.size(path) - bytes.length);
      out.write(bytes, end, 8);
    }
    return DataFiles.builder(table.spec()).copy(file).withFileSizeInBytes(Files.size(path)).build();
  }

  private OutputFile newFile(String name) {
    return table.io().newOutputFile(table.locationProvider().newDataLocation(name));
  }
}
