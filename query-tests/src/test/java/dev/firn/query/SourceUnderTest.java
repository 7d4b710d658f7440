package dev.firn.query;

import dev.firn.source.contract.ItemChange;
import java.util.List;

/**
 * A fresh source with one table or collection of items, as {@link PipelineContract} drives it. Its
 * columns are the key, {@code name} and {@code qty}, and later {@code note}.
 */
interface SourceUnderTest extends AutoCloseable {
  /** The value of {@code source}, in YAML's flow style. */
  String yaml();

  /** The keys of the table's rule, such as {@code match: shop.items, key: [id]}. */
  String rule();

  /** The table's name in the lake. */
  String table();

  default String keyColumn() {
    return "id";
  }

  /**
   * Whether the source has the rows themselves, to copy and to verify against, and not only events.
   */
  default boolean hasRows() {
    return true;
  }

  /** Makes the changes in order, as one transaction where the source has those. */
  void apply(List<ItemChange> changes) throws Exception;

  /** Adds the nullable text column {@code note}, where columns are declared. */
  void addNoteColumn() throws Exception;

  /**
   * Has the source lose the log of the changes so far, or at least of those since the last sync.
   */
  void loseLog() throws Exception;

  @Override
  void close() throws Exception;
}
