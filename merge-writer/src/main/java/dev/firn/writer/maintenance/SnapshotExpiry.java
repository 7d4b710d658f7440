package dev.firn.writer.maintenance;

import dev.firn.catalog.table.CommittedPosition;
import dev.firn.catalog.table.ConsumerCursors;
import dev.firn.catalog.table.FormerColumns;
import dev.firn.catalog.table.ThinnedHistory;
import dev.firn.writer.maintenance.TableMaintenance.Retention;
import dev.firn.writer.table.OutsideChanges;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.iceberg.MetadataUpdate;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.SnapshotRef;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableProperties;
import org.apache.iceberg.types.Types.NestedField;
import org.apache.iceberg.util.PropertyUtil;
import org.apache.iceberg.util.SnapshotUtil;

/**
 * The snapshots of a table that have to go: those that are too old, and those that are too many.
 *
 * <p>A snapshot is not too old for as long as it was the current one within the retention, or a
 * consumer has yet to read it. A tag or a branch has the retention that is set on it, or else on
 * the table. If neither has one, it keeps all snapshots that the main branch does not have.
 *
 * <p>When the rest reaches the {@link SnapshotLimit}, the main branch is thinned to a tenth below
 * it. The newest commits stay whole. Of the older ones stay the {@link HourlyCuts}, those that a
 * tag, a checkpoint or a consumer needs, and the two around each loss of a column or of its name,
 * without which the change feed could not tell which column became which.
 */
final class SnapshotExpiry {
  private final TableMetadata table;
  private final MainHistory main;
  private final long now;
  private final long retainedMillis;
  private final List<String> lapsedConsumers = new ArrayList<>();
  private final Set<String> droppedRefs = new HashSet<>();
  private final Map<String, Snapshot> newTags = new HashMap<>();
  private final Set<Snapshot> kept = new HashSet<>();
  private final List<Snapshot> expired;
  private final List<Schema> unusedSchemas;
  private final SurvivingStatistics statistics;
  private boolean thins;

  /**
   * @param position the sequence number of the writer's last commit, from which on all commits stay
   */
  SnapshotExpiry(
      TableMetadata table,
      Retention retention,
      CheckpointPins pins,
      long position,
      MetadataSize size,
      long now) {
    this.table = table;
    this.main = new MainHistory(table);
    this.now = now;
    SnapshotRef mainRef = table.ref(SnapshotRef.MAIN_BRANCH);
    this.retainedMillis = maxSnapshotAge(mainRef).orElse(retention.snapshots().toMillis());
    long cutoff = now - retainedMillis;

    Set<Long> needed = new HashSet<>(pins.snapshots());
    needed.addAll(neededByConsumers(retention));
    SnapshotLimit limit = retention.limit();
    int max = size.maxSnapshots(table, limit, removableSchemas(table.snapshots(), size, limit));
    Map<String, Snapshot> cuts =
        new HourlyCuts(table, main, limit, pins.cutTimes()).since(cutoff, max / 2);
    dropRefs(cuts.keySet(), cutoff);

    int required = Math.min(main.size(), minSnapshots(mainRef));
    while (required < main.size() && main.get(required).sequenceNumber() >= position) {
      required++;
    }
    int young = required;
    for (int i = required; i < main.size(); i++) {
      if (main.replacedAt(i) > cutoff || needed.contains(main.get(i).snapshotId())) {
        young = i + 1;
      }
    }
    kept.addAll(keptByRefs());
    table.snapshots().stream()
        .filter(snapshot -> !main.contains(snapshot) && snapshot.timestampMillis() > cutoff)
        .forEach(kept::add);

    needed.addAll(ConsumerCursors.snapshotsBeingRead(table));
    // In a shared table, another pipeline's checkpoint names that one's last commit.
    for (String pipeline : CommittedPosition.pipelines(table.properties())) {
      CommittedPosition.read(table.properties(), pipeline)
          .ifPresent(committed -> needed.add(committed.snapshotId()));
    }
    needed.addAll(OutsideChanges.evidenceIn(table));
    keepYoung(young, required, max, needed, cuts);
    tagGap();
    this.expired = table.snapshots().stream().filter(each -> !kept.contains(each)).toList();
    this.unusedSchemas = removableSchemas(kept, size, limit);
    this.statistics = new SurvivingStatistics(table, main, kept, pins.snapshots(), tagged(), limit);
  }

  boolean isEmpty() {
    return expired.isEmpty() && droppedRefs.isEmpty() && newTags.isEmpty() && !dropsSchemas();
  }

  boolean dropsSchemas() {
    return !unusedSchemas.isEmpty();
  }

  /** Whether snapshots go that are not too old, and on which a query may have started. */
  boolean thins() {
    return thins;
  }

  long retainedMillis() {
    return retainedMillis;
  }

  List<String> lapsedConsumers() {
    return lapsedConsumers;
  }

  /** The snapshots that go. */
  List<SnapshotBatch> batches() {
    return expired.isEmpty()
        ? List.of()
        : statistics.applyTo(SnapshotBatch.split(table, main, kept));
  }

  TableMetadata.Builder apply() {
    TableMetadata.Builder builder = TableMetadata.buildFrom(table);
    droppedRefs.forEach(builder::removeRef);
    newTags.forEach(
        (tag, target) ->
            builder.setRef(
                tag,
                SnapshotRef.tagBuilder(target.snapshotId()).maxRefAgeMs(Long.MAX_VALUE).build()));
    if (!expired.isEmpty()) {
      builder.removeSnapshots(expired);
      statistics.applyTo(builder);
      builder.removeProperties(ConsumerCursors.staleReadProperties(table, kept::contains));
      List<ThinnedHistory.Entry> entries = main.entries(kept::contains);
      if (!entries.isEmpty()) {
        builder.setProperties(Map.of(ThinnedHistory.PROPERTY, ThinnedHistory.toProperty(entries)));
      } else if (table.properties().containsKey(ThinnedHistory.PROPERTY)) {
        builder.removeProperties(Set.of(ThinnedHistory.PROPERTY));
      }
    }
    if (!unusedSchemas.isEmpty()) {
      builder.setProperties(FormerColumns.toProperties(table, unusedSchemas));
      new MetadataUpdate.RemoveSchemas(
              unusedSchemas.stream().map(Schema::schemaId).collect(Collectors.toSet()))
          .applyTo(builder);
    }
    return builder;
  }

  boolean isAppliedIn(TableMetadata latest) {
    return expired.stream().allMatch(snapshot -> latest.snapshot(snapshot.snapshotId()) == null)
        && droppedRefs.stream().allMatch(name -> latest.ref(name) == null)
        && latest.refs().keySet().containsAll(newTags.keySet());
  }

  /**
   * Gives the table {@link ThinnedHistory#GAP_TAG} for as long as it needs that, on a snapshot that
   * stays anyway. The tags of users and consumers do not count, as those may go at any time.
   */
  private void tagGap() {
    List<ThinnedHistory.Entry> beyondGap = main.entries(kept::contains);
    boolean hasCut =
        Stream.concat(table.refs().keySet().stream(), newTags.keySet().stream())
            .filter(name -> name.startsWith(ThinnedHistory.CUT_TAG_PREFIX))
            .anyMatch(name -> !droppedRefs.contains(name));
    SnapshotRef tag = table.ref(ThinnedHistory.GAP_TAG);
    if (beyondGap.isEmpty() || hasCut) {
      if (tag != null) {
        droppedRefs.add(ThinnedHistory.GAP_TAG);
      }
    } else if (tag == null || !kept.contains(table.snapshot(tag.snapshotId()))) {
      long oldest = beyondGap.get(beyondGap.size() - 1).snapshotId();
      newTags.put(ThinnedHistory.GAP_TAG, table.snapshot(oldest));
    }
  }

  /** The snapshots that a query can name afterwards. */
  private Set<Long> tagged() {
    Set<Long> ids = new HashSet<>();
    table.refs().entrySet().stream()
        .filter(ref -> !droppedRefs.contains(ref.getKey()))
        .forEach(ref -> ids.add(ref.getValue().snapshotId()));
    newTags.values().forEach(snapshot -> ids.add(snapshot.snapshotId()));
    return ids;
  }

  /** Drops the consumers that are too late, and returns the snapshots that the others need. */
  private Set<Long> neededByConsumers(Retention retention) {
    long cutoff = now - Math.max(retention.consumers().toMillis(), retainedMillis);
    Set<Long> needed = new HashSet<>();
    ConsumerCursors.retainedSnapshots(table)
        .forEach(
            (consumer, cursor) -> {
              long unreadSince = main.firstChangeAfter(cursor.sequenceNumber());
              if (unreadSince != 0 && unreadSince < cutoff) {
                lapsedConsumers.add(consumer);
                droppedRefs.add(ConsumerCursors.TAG_PREFIX + consumer);
                return;
              }
              needed.add(cursor.snapshotId());
              int resent = ConsumerCursors.maxResentCommits(consumer);
              for (int i = main.size() - 1; i >= 0 && resent > 0; i--) {
                if (main.get(i).sequenceNumber() > cursor.sequenceNumber()) {
                  needed.add(main.get(i).snapshotId());
                  resent--;
                }
              }
            });
    return needed;
  }

  private void dropRefs(Set<String> cuts, long cutoff) {
    for (Map.Entry<String, SnapshotRef> ref : table.refs().entrySet()) {
      String name = ref.getKey();
      Snapshot snapshot = table.snapshot(ref.getValue().snapshotId());
      if (name.startsWith(ThinnedHistory.CUT_TAG_PREFIX)) {
        // After a rollback, a cut may be the current snapshot or no longer on the main branch.
        boolean over =
            main.indexOf(snapshot.snapshotId()) > 0
                ? !cuts.contains(name)
                : snapshot.timestampMillis() <= cutoff;
        if (over) {
          droppedRefs.add(name);
        }
      } else if (isOverAge(name, ref.getValue())) {
        droppedRefs.add(name);
      }
    }
  }

  /**
   * Keeps the main branch's snapshots that are not too old, or only some if they are too many.
   *
   * @param young how many are not too old
   * @param required how many of the newest stay in any case
   */
  private void keepYoung(
      int young, int required, int max, Set<Long> needed, Map<String, Snapshot> cuts) {
    Set<Snapshot> all = new HashSet<>(kept);
    for (int i = 0; i < young; i++) {
      all.add(main.get(i));
    }
    if (all.size() < max) {
      kept.addAll(all);
      return;
    }
    Set<Snapshot> some = new HashSet<>(kept);
    some.addAll(cuts.values());
    boolean anyOlder = false;
    for (int i = young - 1; i > 0; i--) {
      if (needed.contains(main.get(i).snapshotId())) {
        some.add(main.get(i));
      }
      anyOlder |= some.contains(main.get(i));
      if (anyOlder && losesColumn(main.get(i), main.get(i - 1))) {
        some.addAll(List.of(main.get(i), main.get(i - 1)));
      }
    }
    int slack = Math.max(1, max / 10);
    int whole = 0;
    while (whole < young && (whole < Math.max(required, slack) || some.size() < max - slack)) {
      some.add(main.get(whole++));
    }
    // A table with more tags than the limit allows would otherwise be thinned after each commit.
    thins = all.size() - some.size() >= slack;
    kept.addAll(thins ? some : all);
    for (Map.Entry<String, Snapshot> cut : cuts.entrySet()) {
      if (thins
          && table.ref(cut.getKey()) == null
          && main.indexOf(cut.getValue().snapshotId()) >= whole) {
        newTags.put(cut.getKey(), cut.getValue());
      }
    }
  }

  private boolean losesColumn(Snapshot earlier, Snapshot later) {
    Schema before = earlier.schemaId() == null ? null : table.schemasById().get(earlier.schemaId());
    Schema after = later.schemaId() == null ? null : table.schemasById().get(later.schemaId());
    if (before == null || after == null || before.schemaId() == after.schemaId()) {
      return false;
    }
    for (NestedField field : before.columns()) {
      if (!field.name().equals(after.findColumnName(field.fieldId()))) {
        return true;
      }
    }
    return false;
  }

  /**
   * The schemas that these snapshots do not use, if they are large enough to matter: some catalogs
   * cannot remove any. The one with the highest id stays, so that no id is given twice.
   */
  private List<Schema> removableSchemas(
      Collection<Snapshot> snapshots, MetadataSize size, SnapshotLimit limit) {
    Set<Integer> used = new HashSet<>();
    snapshots.forEach(snapshot -> used.add(snapshot.schemaId()));
    used.add(table.currentSchemaId());
    used.add(table.schemas().stream().mapToInt(Schema::schemaId).max().orElseThrow());
    List<Schema> unused =
        table.schemas().stream().filter(schema -> !used.contains(schema.schemaId())).toList();
    return !size.keepsSchemas() && size.of(unused) > limit.metadataBytes() / 10
        ? unused
        : List.of();
  }

  /** Firn's own tags and branches go by its own rules, whatever the table's default. */
  private boolean isOverAge(String name, SnapshotRef ref) {
    if (name.equals(SnapshotRef.MAIN_BRANCH) || name.startsWith("firn-")) {
      return false;
    }
    long limit =
        Objects.requireNonNullElse(
            ref.maxRefAgeMs(),
            table.propertyAsLong(TableProperties.MAX_REF_AGE_MS, Long.MAX_VALUE));
    return now - table.snapshot(ref.snapshotId()).timestampMillis() > limit;
  }

  private Optional<Long> maxSnapshotAge(SnapshotRef branch) {
    return Optional.ofNullable(
        branch.maxSnapshotAgeMs() != null
            ? branch.maxSnapshotAgeMs()
            : PropertyUtil.propertyAsNullableLong(
                table.properties(), TableProperties.MAX_SNAPSHOT_AGE_MS));
  }

  private int minSnapshots(SnapshotRef branch) {
    return Math.max(
        1,
        Objects.requireNonNullElse(
            branch.minSnapshotsToKeep(),
            table.propertyAsInt(TableProperties.MIN_SNAPSHOTS_TO_KEEP, 1)));
  }

  /** The snapshots that tags and other branches keep. */
  private Set<Snapshot> keptByRefs() {
    Set<Snapshot> owned = new HashSet<>();
    for (Map.Entry<String, SnapshotRef> entry : table.refs().entrySet()) {
      SnapshotRef ref = entry.getValue();
      if (droppedRefs.contains(entry.getKey()) || entry.getKey().equals(ThinnedHistory.GAP_TAG)) {
        continue;
      }
      owned.add(table.snapshot(ref.snapshotId()));
      if (ref.isBranch() && !entry.getKey().equals(SnapshotRef.MAIN_BRANCH)) {
        Long maxAge = maxSnapshotAge(ref).orElse(null);
        int required = minSnapshots(ref);
        for (Snapshot snapshot : SnapshotUtil.ancestorsOf(ref.snapshotId(), table::snapshot)) {
          boolean wanted =
              maxAge == null
                  ? !main.contains(snapshot)
                  : now - snapshot.timestampMillis() <= maxAge;
          if (required-- > 0 || wanted) {
            owned.add(snapshot);
          }
        }
      }
    }
    return owned;
  }
}
