package dev.firn.writer.internal.merge;

import dev.firn.catalog.table.CommittedPosition;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeBatch.Role;
import dev.firn.writer.internal.files.LiveDataFile;
import dev.firn.writer.internal.files.MergeContext;
import dev.firn.writer.internal.files.UncommittedFiles;
import dev.firn.writer.internal.files.WriteLayout;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.TableMetadata;
import org.jspecify.annotations.Nullable;

/**
 * Merges one pipeline's batches into a table's files. It chooses between {@link KeyedMerge}, {@link
 * KeylessMerge} and {@link HistoryMerge}, and knows whose rows are whose in a table that pipelines
 * share.
 */
public final class ChangeMerger {
  private final String pipeline;
  private final RowLocator locator;
  private final Supplier<TableMetadata> table;
  private final boolean writesRemovedKeys;
  private boolean insertsMayRepeat;

  /**
   * @param table gives the table as it was last loaded
   * @param writesRemovedKeys whether to write files of the keys that are left without a row
   */
  public ChangeMerger(
      String pipeline,
      RowLocator locator,
      Supplier<TableMetadata> table,
      boolean writesRemovedKeys) {
    this.pipeline = pipeline;
    this.locator = locator;
    this.table = table;
    this.writesRemovedKeys = writesRemovedKeys;
  }

  /** Says that inserts from now on may repeat rows that the pipeline has stored. */
  public void expectRepeatedInserts() {
    insertsMayRepeat = true;
  }

  /** The files that are known to hold this pipeline's rows and no other's. */
  public MergeContext onOwnFiles(MergeContext work) {
    boolean alone = otherPipelines().isEmpty();
    String writer = UncommittedFiles.writerId(pipeline);
    return work.onFiles(
        file -> alone || UncommittedFiles.writerIdOf(file.location()).equals(writer));
  }

  /**
   * Tests an old file for whether it could hold this pipeline's new rows. In a shared table, a
   * file's name must go on telling whose rows it has.
   */
  public Predicate<LiveDataFile> mayHoldNewRows(WriteLayout layout) {
    boolean alone = otherPipelines().isEmpty();
    return file -> alone || file.writerId().equals(writerOfNewRows(layout));
  }

  /** A row that has merged the columns of several pipelines is no one pipeline's. */
  public String writerOfNewRows(WriteLayout layout) {
    return layout.nullKeepsValue() ? "" : UncommittedFiles.writerId(pipeline);
  }

  /**
   * Returns the files of removed keys that it wrote.
   *
   * @param deletedKeys null for a table without versions
   */
  public List<DataFile> merge(
      MergeContext work, List<ChangeBatch> batches, @Nullable DeletedKeys deletedKeys) {
    List<DataFile> removedKeys = new ArrayList<>();
    int from = 0;
    for (int i = 0; deletedKeys != null && i < batches.size(); i++) {
      if (batches.get(i).role() == Role.FRESH_START) {
        removedKeys.addAll(merge(work, new ChangeLog(batches.subList(from, i)), deletedKeys));
        deletedKeys.clear();
        from = i + 1;
      }
    }
    removedKeys.addAll(
        merge(work, new ChangeLog(batches.subList(from, batches.size())), deletedKeys));
    return removedKeys;
  }

  private List<DataFile> merge(
      MergeContext work, ChangeLog log, @Nullable DeletedKeys deletedKeys) {
    WriteLayout layout = work.layout();
    MergeContext own = work.writingTo(work.newFiles().writtenBy(writerOfNewRows(layout)));
    if (HistoryColumns.areIn(layout)) {
      HistoryMerge.run(own, log, locator);
      return List.of();
    }
    int[] removed =
        layout.isKeyless()
            ? KeylessMerge.run(work, log)
            : KeyedMerge.run(own, log, locator, deletedKeys, conflictCheck(layout));
    if (removed.length == 0 || !writesRemovedKeys) {
      return List.of();
    }
    MergeContext keysOnly = work.withLayout(layout.keyLayoutWith(List.of()), "-removed");
    return KeyFileWriter.write(keysOnly, layout, log, removed, null);
  }

  private @Nullable KeyConflictCheck conflictCheck(WriteLayout layout) {
    List<String> others = otherPipelines();
    return others.isEmpty() || layout.nullKeepsValue()
        ? null
        : new KeyConflictCheck(UncommittedFiles.writerId(pipeline), others, insertsMayRepeat);
  }

  private List<String> otherPipelines() {
    return CommittedPosition.pipelines(table.get().properties()).stream()
        .filter(name -> !name.equals(pipeline))
        .toList();
  }
}
