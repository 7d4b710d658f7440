package dev.firn.writer.internal.commit;

import dev.firn.catalog.transaction.CatalogTransactions;
import dev.firn.catalog.transaction.StagedChange;
import dev.firn.catalog.transaction.TransactionResult;
import dev.firn.catalog.transaction.TransactionResult.Answer;
import dev.firn.writer.internal.commit.CommitRetryLoop.UnknownOutcomeException;
import dev.firn.writer.internal.files.UncommittedFiles;
import java.util.Objects;
import java.util.Optional;
import org.apache.iceberg.CatalogUtil;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableOperations;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.exceptions.CommitFailedException;

/**
 * An attempt of {@link TableCommitter}'s protocol whose swap is left to a transaction of several
 * tables. It has one more outcome: the transaction has failed for another table's sake, and the
 * attempt is as good as before. It is then sent again unchanged, with others or alone.
 *
 * <p>That is safe even if the earlier transaction lands after all, because both put the same
 * snapshot in the place of the same version. But from then on a refusal proves nothing, and the
 * attempt is given up only if another snapshot has taken its place.
 */
final class StagedCommit {
  /** Where an attempt stands after a transaction. */
  enum Outcome {
    COMMITTED,
    REFUSED,
    STILL_STAGED
  }

  private final TableCommitter committer;
  private final CatalogTransactions transactions;
  private final MetadataSwap swap;
  private final StagedChange change;

  /** The table as staging has left it. A REST catalog may have taken a snapshot ahead. */
  private final TableMetadata staged;

  /** Whether a transaction has it whose result has not been settled. */
  private boolean offered;

  /** Whether a transaction that had it may yet land. */
  private boolean inDoubt;

  private StagedCommit(
      TableCommitter committer,
      CatalogTransactions transactions,
      MetadataSwap swap,
      StagedChange change) {
    this.committer = committer;
    this.transactions = transactions;
    this.swap = swap;
    this.change = change;
    this.staged = change.metadataLocation() == null ? change.operations().current() : change.base();
  }

  /** Empty if the catalog has refused already. */
  static Optional<StagedCommit> of(
      TableCommitter committer,
      MetadataSwap swap,
      CatalogTransactions transactions,
      TableIdentifier table)
      throws UnknownOutcomeException {
    TableOperations operations = committer.operations();
    try {
      StagedChange change = transactions.stage(table, operations, committer.base(), swap.next());
      return Optional.of(new StagedCommit(committer, transactions, swap, change));
    } catch (CommitFailedException e) {
      committer.abandon(swap.next(), committer.loadAfter(e));
      return Optional.empty();
    } catch (RuntimeException e) {
      // A REST catalog may have taken a snapshot that goes ahead.
      throw new UnknownOutcomeException(e);
    }
  }

  long snapshotId() {
    return TableCommitter.currentSnapshotId(swap.next());
  }

  /** Gives the change to a transaction, whose result must come to {@link #settle}. */
  StagedChange offer() {
    offered = true;
    return change;
  }

  boolean mayLand() {
    return offered || inDoubt;
  }

  /** Loads the table to see what a transaction has done to it. */
  Outcome settle(TransactionResult result) throws UnknownOutcomeException {
    RuntimeException failure =
        Objects.requireNonNullElseGet(
            result.failure(), () -> new CommitFailedException("The table lacks the transaction"));
    TableMetadata latest =
        result.failure() == null ? committer.loadAfterSuccess() : committer.loadAfter(failure);
    if (result.answer() == Answer.COMMITTED || swap.showsCommit().test(latest)) {
      committer.accept(swap);
      removeOldMetadata();
      return Outcome.COMMITTED;
    }
    inDoubt |= result.answer() != Answer.REFUSED;
    if (!committer.isDisplaced(swap.next(), latest)) {
      if (committer.hasOtherInstanceCommitted(latest)) {
        throw new UnknownOutcomeException(failure);
      }
      if (inDoubt || isSameVersion(latest, staged)) {
        offered = false;
        return Outcome.STILL_STAGED;
      }
    }
    abandon(latest);
    return Outcome.REFUSED;
  }

  /** Returns false if the catalog refused. */
  boolean commitAlone() throws UnknownOutcomeException {
    offered = true;
    if (committer.swap(swap, () -> transactions.commitAlone(change), inDoubt)) {
      removeOldMetadata();
      return true;
    }
    removeOwnMetadata();
    return false;
  }

  /** Gives the attempt up, and removes its metadata unless it {@link #mayLand}. */
  void drop() {
    if (!mayLand()) {
      abandon(staged);
    }
  }

  private void abandon(TableMetadata latest) {
    committer.abandon(swap.next(), latest);
    removeOwnMetadata();
  }

  private void removeOwnMetadata() {
    if (change.metadataLocation() != null) {
      UncommittedFiles.delete(committer.io(), change.metadataLocation());
    }
  }

  /** As Iceberg does after a commit of its own. A REST catalog sees to that itself. */
  private void removeOldMetadata() {
    if (change.metadataLocation() != null) {
      CatalogUtil.deleteRemovedMetadataFiles(committer.io(), change.base(), swap.next());
    }
  }

  /** A REST catalog need not name a metadata file. */
  private static boolean isSameVersion(TableMetadata one, TableMetadata other) {
    return Objects.equals(one.metadataFileLocation(), other.metadataFileLocation())
        && one.lastUpdatedMillis() == other.lastUpdatedMillis();
  }
}
