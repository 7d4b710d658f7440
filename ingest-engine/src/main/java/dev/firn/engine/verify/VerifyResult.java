package dev.firn.engine.verify;

import dev.firn.catalog.FirnException;
import java.util.List;
import java.util.Optional;

/**
 * What the comparison of one table found.
 *
 * @param notCompared why the table could not be compared, if it could not
 * @param failure present if that is because it could not be read, and says who has to act
 * @param rows the source's rows that were compared
 * @param inFlight the keys that were left out, because the lake has yet to get a change to them
 * @param examples the first of the differences
 */
public record VerifyResult(
    String table,
    Optional<String> notCompared,
    Optional<FirnException> failure,
    long rows,
    long inFlight,
    long differences,
    List<Difference> examples,
    boolean repaired) {

  /** A row that differs, by its key, or in a keyless table by its values. */
  public record Difference(Kind kind, String key) {}

  /** How a row differs. */
  public enum Kind {
    CHANGED,
    MISSING_IN_LAKE,
    ONLY_IN_LAKE
  }

  static VerifyResult notCompared(String table, String reason) {
    return new VerifyResult(
        table, Optional.of(reason), Optional.empty(), 0, 0, 0, List.of(), false);
  }

  static VerifyResult unreadable(String table, FirnException failure) {
    return new VerifyResult(
        table,
        Optional.of("it cannot be read. " + failure.getMessage()),
        Optional.of(failure),
        0,
        0,
        0,
        List.of(),
        false);
  }

  VerifyResult asRepaired() {
    return new VerifyResult(
        table, notCompared, failure, rows, inFlight, differences, examples, differences > 0);
  }
}
