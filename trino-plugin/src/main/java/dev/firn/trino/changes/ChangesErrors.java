package dev.firn.trino.changes;

import static io.trino.spi.StandardErrorCode.INVALID_FUNCTION_ARGUMENT;
import static io.trino.spi.StandardErrorCode.TABLE_NOT_FOUND;

import dev.firn.catalog.FirnException;
import dev.firn.trino.lake.LakeReader;
import io.trino.spi.TrinoException;
import java.util.function.Supplier;
import org.apache.iceberg.exceptions.NoSuchTableException;

/** Tells the failures that the caller can mend from those of the lake, which Trino may retry. */
final class ChangesErrors {
  private ChangesErrors() {}

  /** Runs work on a feed, and throws its failures as Trino's errors. */
  static <T> T call(LakeReader lake, Supplier<T> work) {
    return lake.call(
        () -> {
          try {
            return work.get();
          } catch (FirnException.NeedsDecision e) {
            throw invalid(String.valueOf(e.getMessage()));
          } catch (NoSuchTableException e) {
            throw new TrinoException(TABLE_NOT_FOUND, e.getMessage(), e);
          }
        });
  }

  static TrinoException invalid(String message) {
    return new TrinoException(INVALID_FUNCTION_ARGUMENT, message);
  }
}
