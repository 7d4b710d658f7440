package dev.firn.writer.history;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.table.CommittedPosition;
import dev.firn.columnar.text.NumberText;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.history.HistoryState.Undo;
import dev.firn.writer.internal.commit.HistoryLink;
import dev.firn.writer.internal.files.LiveDataFile;
import dev.firn.writer.internal.files.MergeContext;
import dev.firn.writer.internal.files.TableFiles;
import dev.firn.writer.internal.files.WriteLayout;
import dev.firn.writer.internal.merge.HistoryColumns;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.TableSpec;
import dev.firn.writer.spec.WriterSettings;
import dev.firn.writer.table.OutsideChanges;
import dev.firn.writer.table.StoredColumnReader;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.iceberg.HasTableOperations;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableProperties;
import org.apache.iceberg.types.Types.NestedField;
import org.jspecify.annotations.Nullable;
import org.roaringbitmap.RoaringBitmap;

/**
 * A table's type 2 history: a row for each version, with the period in which it was current.
 *
 * <p>Its current versions equal the table's rows, and two things keep that so. While the table
 * follows the log, a {@link HistoryWriter} gets the same changes. When the table has changed in any
 * other way, {@link #catchUp} compares the two, and records the differences as not exact.
 *
 * <p>The history commits first, and the table's commit then names that commit. If it never comes,
 * the table reads the same changes again, so the history takes its commit back. That needs no old
 * snapshot: times only rise, so the commit made exactly what lies after the time before it.
 */
public final class HistoryTable {
  /** The schema to create a history table with. Its first commit adds the table's columns. */
  public static final Schema FIRST_SCHEMA = HistoryColumns.PERIOD;

  /** The property of a table that has the name of its history table. */
  public static final String NAME_PROPERTY = HistoryLink.TABLE;

  private final Table table;
  private final Table history;
  private final Map<String, String> properties;
  private final WriterSettings settings;
  private final BufferAllocator allocator;

  /**
   * @param properties those that the history table is to have
   */
  public HistoryTable(
      Table table,
      Table history,
      Map<String, String> properties,
      WriterSettings settings,
      BufferAllocator allocator) {
    this.table = table;
    this.history = history;
    this.properties = properties;
    this.settings = settings;
    this.allocator = allocator;
  }

  /** Whether {@link #catchUp} may have work to do. This reads no file. */
  public boolean isBehind() {
    return !HistoryState.of(metadata(history)).isEqualTo(metadata(table))
        || hasOlderFormat()
        || OutsideChanges.needsScan(history, settings.pipeline())
        || isChangedOutside();
  }

  /**
   * Makes the history's current versions equal to the table's rows. No writer of the history may be
   * open. While the table is marked for a purge, this also writes every file again, with nothing
   * but the columns that the table has, and marks the history likewise.
   *
   * @param heartbeat is called often, and may throw to give up
   */
  public void catchUp(Runnable heartbeat) {
    TableMetadata base = metadata(table);
    if (hasOlderFormat()) {
      String version = Integer.toString(base.formatVersion());
      history.updateProperties().set(TableProperties.FORMAT_VERSION, version).commit();
    }
    HistoryState state = HistoryState.of(metadata(history));
    if (!state.isEqualTo(base)) {
      requireUnchanged(base);
    }
    boolean whole = isChangedOutside();
    if (state.isAheadOf(base)) {
      // If another engine has changed it too, this commit hides that.
      undo(requireNonNull(state.undo()), whole ? null : state.comparedId(), heartbeat);
    }
    boolean purges = base.properties().containsKey(TableSpec.PURGE_PENDING);
    Map<String, String> wanted = new HashMap<>(properties);
    boolean marked = history.properties().containsKey(TableSpec.PURGE_PENDING);
    if (purges) {
      wanted.put(TableSpec.PURGE_PENDING, Long.toString(metadata(history).lastSequenceNumber()));
    }
    if (whole || (purges && !marked) || !HistoryState.of(metadata(history)).isEqualTo(base)) {
      HistoryMapping mapping =
          new HistoryMapping(
              metadata(history),
              TableSpec.of(table),
              purges,
              (from, to) -> findConversion(from, to, heartbeat));
      try (HistoryWriter writer =
          new HistoryWriter(history, mapping, wanted, settings, allocator, heartbeat)) {
        writer.compare(table, whole || purges);
      }
    }
  }

  /**
   * Begins a history that has no commit yet with the versions of another, as that of a table under
   * its former name. Columns that the table does not have, or not with that type, are left behind.
   *
   * @param formerIds for fields of the table, the field with the same values in the former table
   */
  public void inherit(Table former, Map<Integer, Integer> formerIds, Runnable heartbeat) {
    HistoryMapping mapping =
        new HistoryMapping(
            metadata(history), TableSpec.of(table), false, HistoryMapping.Converter.NONE);
    Map<Integer, HistoryMapping.ColumnSource> sources = mapping.formerSources(former, formerIds);
    NestedField rescued =
        VersionCopier.rescuedField(new WriteLayout(metadata(former), TableSpec.of(former)));
    Set<Integer> rescuedIds = MergeWriter.rescuedFields(former);
    try (MergeWriter writer =
        MergeWriter.open(history, mapping.spec(properties), settings, allocator)) {
      writer.expectRescued(
          sources.entrySet().stream()
              .filter(source -> rescuedIds.contains(source.getValue().field().fieldId()))
              .map(Map.Entry::getKey)
              .collect(Collectors.toSet()));
      HistoryWriter.addStep(
          writer,
          (work, locator) -> {
            VersionCopier copier =
                new VersionCopier(work, former.io(), sources, rescued, heartbeat);
            for (LiveDataFile file : TableFiles.of(former).live()) {
              copier.copy(file.file(), file.liveRowPositions(former.io(), allocator), Map.of());
            }
          });
      long micros = HistoryState.of(metadata(former)).micros();
      writer.commit(
          HistoryWriter.commitInfo(
              CommitInfo.Kind.COPY, position(), new HistoryState("", micros, null, null)));
    }
  }

  /** Opens a writer on a history that is not behind, for the changes to a table with this spec. */
  public HistoryWriter openWriter(TableSpec spec, Runnable heartbeat) {
    HistoryMapping mapping =
        new HistoryMapping(metadata(history), spec, false, HistoryMapping.Converter.NONE);
    return new HistoryWriter(history, mapping, properties, settings, allocator, heartbeat);
  }

  /**
   * A table that has been upgraded may get a column with a default, which its history needs too.
   */
  private boolean hasOlderFormat() {
    return metadata(history).formatVersion() < metadata(table).formatVersion();
  }

  /**
   * The history was loaded after its table. If another instance has committed to both in between,
   * the history only seems to be ahead, and taking that commit back would lose its versions.
   */
  private void requireUnchanged(TableMetadata base) {
    TableMetadata latest = ((HasTableOperations) table).operations().refresh();
    if (!HistoryState.equalTo(latest, 0).equals(HistoryState.equalTo(base, 0))) {
      throw new FirnException.OutsideFailure(
          "Another instance of the pipeline %s has written to %s. This one left its history as it is. Run one at a time."
              .formatted(settings.pipeline(), table.name()));
    }
  }

  private boolean isChangedOutside() {
    TableMetadata stored = metadata(history);
    return CommittedPosition.read(stored.properties(), settings.pipeline())
            .filter(position -> position.isRolledBack(stored))
            .isPresent()
        || OutsideChanges.existIn(history, settings.pipeline());
  }

  /** A field that takes the place of one of the same type has other values, as under a new mask. */
  private Optional<UnaryOperator<Object>> findConversion(
      NestedField from, NestedField to, Runnable heartbeat) {
    if (ValueConversions.isInPlace(from.type(), to.type())) {
      return Optional.empty();
    }
    return ValueConversions.between(
            from.type(), to.type(), NumberText.isUsedBy(to.fieldId(), table.properties()))
        .filter(convert -> convertsAll(from, convert, heartbeat));
  }

  private boolean convertsAll(
      NestedField field, UnaryOperator<Object> convert, Runnable heartbeat) {
    try {
      StoredColumnReader.forEachRetainedValue(
          history,
          field,
          allocator,
          value -> {
            heartbeat.run();
            requireNonNull(convert.apply(value));
          });
      return true;
    } catch (ArithmeticException doesNotFit) {
      return false;
    }
  }

  private void undo(Undo undo, @Nullable String comparedId, Runnable heartbeat) {
    TableSpec stored = TableSpec.of(history);
    List<NestedField> before =
        stored.schema().columns().stream()
            .filter(field -> field.fieldId() <= undo.lastColumnId())
            .toList();
    Schema schema = new Schema(before);
    boolean keepsKey = stored.key().stream().allMatch(id -> schema.findField(id) != null);
    TableSpec spec =
        new TableSpec(
            schema,
            keepsKey ? stored.key() : List.of(),
            stored.partitioning(),
            Set.of(),
            Map.of(HistoryColumns.FIELD_IDS, undo.fieldIds()));
    try (MergeWriter writer = MergeWriter.open(history, spec, settings, allocator)) {
      HistoryWriter.addStep(writer, (work, locator) -> takeBack(work, undo, heartbeat));
      writer.commit(
          HistoryWriter.commitInfo(
              CommitInfo.Kind.CHANGES,
              position(),
              new HistoryState(undo.commitId(), undo.micros(), comparedId, null)));
    }
  }

  /** Removes the versions that began after a time, and makes those current that ended after it. */
  private void takeBack(MergeContext work, Undo undo, Runnable heartbeat) {
    HistoryColumns columns = HistoryColumns.of(work.layout());
    VersionCopier copier = VersionCopier.within(work, heartbeat);
    for (LiveDataFile file : work.files().live()) {
      if (file.sequence() > undo.sequence()) {
        RoaringBitmap begun =
            HistoryComparison.after(work, file, columns.validFrom(), undo.micros());
        RoaringBitmap ended = HistoryComparison.after(work, file, columns.validTo(), undo.micros());
        copier.copy(
            file.file(),
            RoaringBitmap.andNot(ended, begun),
            Map.of(columns.validTo(), Optional.empty(), columns.toExact(), Optional.empty()));
        RoaringBitmap.or(begun, ended).forEach((int row) -> file.delete(row));
      }
    }
  }

  private String position() {
    return CommittedPosition.read(table.properties(), settings.pipeline())
        .map(CommittedPosition::position)
        .orElse("");
  }

  private static TableMetadata metadata(Table stored) {
    return ((HasTableOperations) stored).operations().current();
  }
}
