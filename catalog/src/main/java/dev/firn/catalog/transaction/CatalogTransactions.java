package dev.firn.catalog.transaction;

import java.time.Duration;
import java.util.List;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableOperations;
import org.apache.iceberg.catalog.TableIdentifier;

/**
 * A catalog's way to change several tables at once. Each table's change is staged first, on any
 * thread. One transaction then swaps them all, if every table is still at the version that its
 * change was built on. A change may be sent again, alone or with others, and lands at most once.
 * Thread-safe.
 */
public interface CatalogTransactions {
  /** The timeout of a transaction that waits as long as the catalog's client does. */
  Duration NO_TIMEOUT = Duration.ofNanos(Long.MAX_VALUE);

  /**
   * Does all of a commit but the swap. No reader sees that. Throws as {@link
   * TableOperations#commit} does.
   *
   * @param base the table as the operations have last loaded it
   */
  default StagedChange stage(
      TableIdentifier table, TableOperations operations, TableMetadata base, TableMetadata next) {
    return StagedChange.withMetadataFile(table, operations, base, next);
  }

  /**
   * Sends a transaction. A failure is returned and not thrown. The tables' operations do not learn
   * of the result until they are refreshed.
   *
   * @param timeout for how long one table may hold up the others
   */
  TransactionResult commit(List<StagedChange> changes, Duration timeout);

  /**
   * Sends one change by itself, with the effects and failures of {@link TableOperations#commit}.
   */
  void commitAlone(StagedChange change);

  /**
   * Whether the catalog's yes proves that every change has landed. If not, no change in a
   * transaction may vouch for another, as a checkpoint does for its tables.
   */
  default boolean confirmsEveryChange() {
    return true;
  }

  /**
   * Whether the catalog, or a gateway before it, may leave every transaction unanswered and still
   * take each table's own commit. If not, no answer means an outage.
   */
  default boolean mayDropTransactions() {
    return false;
  }

  /** Whether a transaction of so many tables is worth sending now. */
  default boolean accepts(int tables) {
    return true;
  }
}
