package dev.firn.writer.internal.commit;

import static java.util.stream.Collectors.joining;

import dev.firn.catalog.FirnException;
import dev.firn.writer.internal.files.ReferencedFiles;
import dev.firn.writer.internal.files.TableFiles;
import dev.firn.writer.internal.files.WriteLayout;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.TableSpec;
import dev.firn.writer.spec.TableSpec.Versioning;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.iceberg.AppendFiles;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DataFiles;
import org.apache.iceberg.Metrics;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.SnapshotRef;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableOperations;
import org.apache.iceberg.util.PropertyUtil;
import org.jspecify.annotations.Nullable;

/**
 * Keeps the files of {@code DeletedKeys} on a branch of their table. There they commit atomically
 * with the rows, every engine's maintenance spares them, and no reader of the main branch sees
 * them.
 *
 * <p>The branch has one snapshot and no history. A commit that changes the files puts a new
 * snapshot without a parent in its place, so there is nothing to expire.
 */
public final class DeletedKeysBranch {
  private static final String NAME = Versioning.BRANCH;

  /** The format's version, and the ids of the key's fields and of the version's. */
  private static final String CONTENT = "firn.deleted-keys.content";

  private static final String UNTIL = "firn.deleted-keys.until";
  private static final String FORMAT = "1:";

  private final TableMetadata table;
  private final TableOperations operations;
  private final String pipeline;
  private final @Nullable Snapshot head;

  DeletedKeysBranch(TableMetadata table, TableOperations operations, String pipeline) {
    this.table = table;
    this.operations = operations;
    this.pipeline = pipeline;
    this.head = table.snapshot(snapshotIdIn(table));
  }

  static long snapshotIdIn(TableMetadata table) {
    SnapshotRef ref = table.ref(NAME);
    return ref == null ? -1 : ref.snapshotId();
  }

  /** Every file of the branch, its manifests too. */
  List<String> references() {
    return head == null ? List.of() : new ReferencedFiles(table, operations.io()).add(head);
  }

  /** The branch's files in another version of the table. */
  List<DataFile> filesIn(TableMetadata version) {
    return TableFiles.onBranch(version, NAME, operations.io());
  }

  /** None if they are of another key or version. */
  public List<DataFile> filesFor(WriteLayout layout) {
    return content(layout).equals(content()) ? filesIn(table) : List.of();
  }

  /**
   * Whether a writer without versioning should drop the branch: its window has passed, or one of
   * its columns is gone.
   */
  boolean isObsolete(Schema schema) {
    return head != null
        && (PropertyUtil.propertyAsLong(head.summary(), UNTIL, 0) < System.currentTimeMillis()
            || Arrays.stream(content().substring(FORMAT.length()).split(",", -1))
                .anyMatch(id -> schema.findField(Integer.parseInt(id)) == null));
  }

  TableMetadata dropFrom(TableMetadata next) {
    return head == null
        ? next
        : TableMetadata.buildFrom(next).removeRef(NAME).removeSnapshots(snapshots()).build();
  }

  /** Returns a version of the table with these files on the branch. */
  public TableMetadata replaceIn(
      TableMetadata next,
      WriteLayout layout,
      List<DataFile> files,
      long untilMillis,
      CommitInfo commit) {
    if (files.isEmpty()) {
      return dropFrom(next);
    }
    if (locations(files).equals(locations(filesIn(table)))) {
      return next;
    }
    // A REST catalog gets this snapshot before the rest, and may never get that, so it names the
    // schema and spec that the table already has. But a purge must be able to drop that schema.
    TableMetadata known = next.properties().containsKey(TableSpec.PURGE_PENDING) ? next : table;
    // Iceberg makes a snapshot without a parent only for a table that has no current one.
    TableMetadata empty = TableMetadata.buildFrom(known).removeRef(SnapshotRef.MAIN_BRANCH).build();
    InMemoryTableOperations draft = new InMemoryTableOperations(operations, empty);
    AppendFiles append = CommitBuilder.label(draft.table(NAME).newFastAppend(), pipeline, commit);
    files.forEach(file -> append.appendFile(withNullPartition(file, known.spec())));
    append.set(CONTENT, content(layout)).set(UNTIL, Long.toString(untilMillis)).commit();
    Snapshot snapshot = draft.current().currentSnapshot();
    SnapshotRef ref =
        SnapshotRef.branchBuilder(snapshot.snapshotId()).maxRefAgeMs(Long.MAX_VALUE).build();
    TableMetadata.Builder builder =
        TableMetadata.buildFrom(next).addSnapshot(snapshot).setRef(NAME, ref);
    List<Snapshot> former = snapshots();
    return (former.isEmpty() ? builder : builder.removeSnapshots(former)).build();
  }

  /** The branch's snapshot, and any that a REST catalog has taken for a commit that then failed. */
  private List<Snapshot> snapshots() {
    return table.snapshots().stream()
        .filter(
            snapshot ->
                snapshot.equals(head)
                    || (snapshot.summary() != null && snapshot.summary().containsKey(CONTENT)))
        .toList();
  }

  public static Set<String> locations(List<DataFile> files) {
    return files.stream().map(DataFile::location).collect(Collectors.toSet());
  }

  private String content() {
    String content = head == null ? FORMAT : head.summary().getOrDefault(CONTENT, "");
    if (!content.startsWith(FORMAT)) {
      throw new FirnException.NeedsDecision(
          "The branch %s of the table in %s is not as this release writes it. Nothing was changed. Upgrade Firn, or drop the branch to forget the recent deletes."
              .formatted(NAME, table.location()));
    }
    return content;
  }

  private static String content(WriteLayout layout) {
    return layout.keyAndVersionLayout().tableSpec().schema().columns().stream()
        .map(field -> Integer.toString(field.fieldId()))
        .collect(joining(",", FORMAT, ""));
  }

  /** A file must be in one of the table's specs, so its partition's values are all null. */
  public static DataFile withNullPartition(DataFile file, PartitionSpec spec) {
    return DataFiles.builder(spec)
        .withPath(file.location())
        .withFormat(file.format())
        .withFileSizeInBytes(file.fileSizeInBytes())
        .withMetrics(
            new Metrics(
                file.recordCount(),
                null,
                file.valueCounts(),
                file.nullValueCounts(),
                null,
                file.lowerBounds(),
                file.upperBounds()))
        .build();
  }
}
