package dev.firn.writer.maintenance;

import dev.firn.writer.internal.files.LiveDataFile;
import dev.firn.writer.internal.files.MergeContext;
import dev.firn.writer.internal.merge.PartitionOverlap;
import dev.firn.writer.internal.recordindex.IndexEntries;
import dev.firn.writer.internal.recordindex.IndexFile;
import dev.firn.writer.internal.recordindex.IndexFileRef;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import org.apache.iceberg.DataFile;

/**
 * Chooses what goes into a table's next index file: the data files that none covers, and the index
 * files that are not much larger than those. Sizes thus grow in steps, so there are few files, and
 * an entry is written again only a few times. An index file is also merged once the data files of
 * half of its entries are gone.
 */
final class RecordIndexPlan {
  /** 256 MB, like a data file. It bounds the work that cannot be cut short. */
  private static final long MAX_ENTRIES = 32 << 20;

  /** An index file up to this size is read with one request, and is always merged. */
  private static final long SMALL_ENTRIES = 16 << 10;

  private static final int SIZE_RATIO = 4;
  private static final int MAX_NEW_FILES = 8192;
  private static final long COST_OF_OPENING = 32 << 10;
  private static final long COST_OF_A_KEY = 16;

  private final long maxEntries = Long.getLong("firn.record-index.max-entries", MAX_ENTRIES);
  private final String property;

  /** The rows of each of the table's data files, by id. */
  private final Map<UUID, Long> liveFiles = new HashMap<>();

  /** The usable index files, with their entries whose data files are left. */
  private final Map<IndexFile, Long> liveEntries = new LinkedHashMap<>();

  private final List<DataFile> newFiles = new ArrayList<>();

  /**
   * @param property the table's list of index files
   * @param leaving the locations of the files that are being compacted
   */
  RecordIndexPlan(MergeContext work, String property, List<IndexFile> usable, Set<String> leaving) {
    this.property = property;
    Set<UUID> covered = new HashSet<>();
    usable.forEach(file -> covered.addAll(file.dataFiles()));
    List<DataFile> uncovered = new ArrayList<>();
    for (LiveDataFile live : work.files().live()) {
      DataFile file = live.file();
      UUID id = IndexEntries.idOf(file);
      liveFiles.put(id, file.recordCount());
      if (!covered.contains(id) && file.recordCount() > 0 && !leaving.contains(file.location())) {
        uncovered.add(file);
      }
    }
    for (IndexFile file : usable) {
      liveEntries.put(
          file, file.dataFiles().stream().mapToLong(id -> liveFiles.getOrDefault(id, 0L)).sum());
    }
    if (uncovered.size() >= minFiles()
        && PartitionOverlap.isPossible(work.layout())
        && PartitionOverlap.depth(work.layout(), work.files().live()) >= minFiles()) {
      takeWhatFits(uncovered);
    }
  }

  /** Fewer overlapping partitions, or uncovered files, cost a lookup less than indexing them. */
  static int minFiles() {
    return Integer.getInteger("firn.record-index.min-files", 8);
  }

  boolean hasWork() {
    return !newFiles.isEmpty()
        || liveEntries.keySet().stream().anyMatch(this::isHalfDead)
        || !property.equals(IndexFileRef.toProperty(keptBeside(List.of())));
  }

  String property() {
    return property;
  }

  List<DataFile> newFiles() {
    return newFiles;
  }

  Map<UUID, Long> liveFiles() {
    return liveFiles;
  }

  boolean hasLostAFile() {
    return liveEntries.keySet().stream().anyMatch(IndexFile::isLost);
  }

  long cost() {
    long rows = newFiles.stream().mapToLong(DataFile::recordCount).sum();
    return COST_OF_OPENING * newFiles.size()
        + COST_OF_A_KEY * rows
        + Long.BYTES * toMergeWith(rows).stream().mapToLong(file -> file.ref().entries()).sum();
  }

  /** The index files to merge with the entries of so many new rows. */
  List<IndexFile> toMergeWith(long newRows) {
    List<Map.Entry<IndexFile, Long>> ascending = new ArrayList<>(liveEntries.entrySet());
    ascending.sort(Map.Entry.comparingByValue());
    List<IndexFile> merged = new ArrayList<>();
    long written = newRows;
    long read = 0;
    for (Map.Entry<IndexFile, Long> each : ascending) {
      IndexFile file = each.getKey();
      long live = each.getValue();
      boolean similar = written > 0 && live <= Math.max(SMALL_ENTRIES, SIZE_RATIO * written);
      boolean fits = written + live <= maxEntries && read + file.ref().entries() <= 2 * maxEntries;
      if (live > 0 && (similar || isHalfDead(file)) && (fits || written == 0)) {
        merged.add(file);
        written += live;
        read += file.ref().entries();
      }
    }
    return merged;
  }

  /** The index files that stay as they are, if these are merged. */
  List<IndexFileRef> keptBeside(List<IndexFile> merged) {
    return liveEntries.entrySet().stream()
        .filter(each -> each.getValue() > 0 && !merged.contains(each.getKey()))
        .map(each -> each.getKey().ref())
        .toList();
  }

  /** Small files go first, as they spare a lookup the most requests for their cost. */
  private void takeWhatFits(List<DataFile> uncovered) {
    uncovered.sort(Comparator.comparingLong(DataFile::recordCount));
    long rows = 0;
    for (DataFile file : uncovered) {
      rows += file.recordCount();
      if (newFiles.size() == MAX_NEW_FILES || (rows > maxEntries && !newFiles.isEmpty())) {
        return;
      }
      newFiles.add(file);
    }
  }

  private boolean isHalfDead(IndexFile file) {
    return 2 * liveEntries.getOrDefault(file, 0L) < file.ref().entries();
  }
}
