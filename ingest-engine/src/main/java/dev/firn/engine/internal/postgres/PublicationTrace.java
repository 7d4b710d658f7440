package dev.firn.engine.internal.postgres;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;

/**
 * The part of a {@link Fingerprint} that tells how a table is published. Where a lake has stored
 * none, it is {@link #NONE}, which casts no doubt.
 *
 * @param version changes if the table may have been out of the publication while its membership
 *     stayed: with the options of Firn's own publication, or with a move between schemas
 * @param toast the table's TOAST table, or 0 if it has none; -1 if the table is published by name,
 *     and so cannot be made unlogged
 * @param limit the {@link PublishedPart#entry}, or 0 if the whole table is published
 * @param rowFilter a digest of the row filter, or empty
 */
record PublicationTrace(String version, long toast, long limit, String rowFilter) {
  static final PublicationTrace NONE = new PublicationTrace("", -1, 0, "");

  /**
   * Whether the log may lack changes since an earlier trace.
   *
   * <p>Making a table unlogged or logged rewrites it. So do VACUUM FULL, CLUSTER and TRUNCATE, but
   * they keep its TOAST table. Without one, they cannot be told apart.
   */
  boolean mayHaveLapsedSince(PublicationTrace old, boolean rewritten) {
    boolean moved = !old.version.isEmpty() && !version.isEmpty() && !old.version.equals(version);
    return moved || (rewritten && toast >= 0 && (toast == 0 || toast != old.toast));
  }

  /** Whether the row filter is another one. Renaming a column changes only its text. */
  boolean filtersOtherRowsThan(PublicationTrace old) {
    return !rowFilter.isEmpty() && limit != old.limit && !rowFilter.equals(old.rowFilter);
  }

  void addTo(ObjectNode fingerprint) {
    if (!equals(NONE)) {
      fingerprint.putArray("publication").add(version).add(toast).add(limit).add(rowFilter);
    }
  }

  static PublicationTrace in(JsonNode fingerprint) {
    JsonNode json = fingerprint.path("publication");
    return json.isMissingNode()
        ? NONE
        : new PublicationTrace(
            json.path(0).asText(),
            json.path(1).asLong(),
            json.path(2).asLong(),
            json.path(3).asText());
  }
}
