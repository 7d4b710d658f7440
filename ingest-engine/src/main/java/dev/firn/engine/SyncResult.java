package dev.firn.engine;

import java.util.Collections;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;

/**
 * How a sync ended.
 *
 * @param caughtUp false if it ran out of time first
 * @param position the source's position at the last checkpoint, if there is one yet
 * @param rowsCopied the rows that copies of whole tables have read
 * @param changes the changes that were applied from the source's log
 * @param parked the tables that wait for a person, by their names in the lake, each with its reason
 *     and remedy; the others are up to date all the same
 */
public record SyncResult(
    boolean caughtUp,
    Optional<String> position,
    long rowsCopied,
    long changes,
    Map<String, String> parked) {
  public SyncResult {
    parked = Collections.unmodifiableMap(new TreeMap<>(parked));
  }
}
