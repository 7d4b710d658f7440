package dev.firn.catalog.remote;

import dev.firn.catalog.failure.Failures;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Predicate;
import org.apache.iceberg.MetadataUpdate;
import org.apache.iceberg.TableMetadata;
import org.jspecify.annotations.Nullable;

/**
 * The statistics and sort orders in a request to a REST catalog. Not every server keeps those, and
 * no commit may fail for them, so a request that is turned down is sent again without them.
 *
 * <p>After an answer of 500 or above, the request may have landed or may do so later. Sending
 * another is safe, as all have the same requirements and the same snapshots. But a refusal of that
 * one proves nothing, so it is the doubtful failure that is thrown.
 */
final class OptionalUpdates {
  private final Set<MetadataUpdate> statistics = new HashSet<>();
  private final Set<MetadataUpdate> sortOrders = new HashSet<>();

  /** Takes note of one table's updates. */
  OptionalUpdates add(TableMetadata base, List<MetadataUpdate> updates) {
    // A new schema may lack a column of the old order, which then has to go.
    boolean needsOrder =
        base.sortOrder().isSorted()
            && updates.stream().anyMatch(MetadataUpdate.SetCurrentSchema.class::isInstance);
    for (MetadataUpdate update : updates) {
      if (update instanceof MetadataUpdate.SetStatistics) {
        statistics.add(update);
      } else if (!needsOrder
          && (update instanceof MetadataUpdate.AddSortOrder
              || update instanceof MetadataUpdate.SetDefaultSortOrder)) {
        sortOrders.add(update);
      }
    }
    return this;
  }

  /**
   * Returns the result of the first request that the server takes.
   *
   * @param request sends the updates that pass a filter
   */
  @Nullable Object send(Function<Predicate<MetadataUpdate>, @Nullable Object> request) {
    Set<MetadataUpdate> both = new HashSet<>(statistics);
    both.addAll(sortOrders);
    Deque<Set<MetadataUpdate>> attempts =
        new ArrayDeque<>(new LinkedHashSet<>(List.of(Set.of(), statistics, sortOrders, both)));
    RuntimeException doubtful = null;
    while (true) {
      Set<MetadataUpdate> leftOut = attempts.removeFirst();
      try {
        return request.apply(update -> !leftOut.contains(update));
      } catch (RuntimeException e) {
        boolean refused =
            e instanceof UnsupportedOperationException || RestTransactions.isRefusal(e);
        if (both.isEmpty() || !(refused || Failures.isServerError(e))) {
          throw doubtful == null ? e : doubtful;
        }
        if (!refused && doubtful == null) {
          doubtful = e;
          // One error is no reason to give anything up.
          attempts.addFirst(leftOut);
        }
        if (attempts.isEmpty()) {
          throw doubtful == null ? e : doubtful;
        }
      }
    }
  }
}
