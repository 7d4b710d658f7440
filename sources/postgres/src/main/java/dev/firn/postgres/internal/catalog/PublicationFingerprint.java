package dev.firn.postgres.internal.catalog;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;

/**
 * The part of a {@link PostgresFingerprint} that tells how a table is published. Where a lake has
 * stored none, it is {@link #NONE}, which never causes a comparison.
 *
 * @param version changes when the options of Firn's own publication change, or the table moves
 *     between schemas. Either can hide changes while the table stays a member
 * @param toastOid the table's TOAST table, or 0 if it has none; -1 if the table is published by
 *     name, and so cannot be made unlogged
 * @param filterOid the {@link PublicationFilter#entryOid}, or 0 if the whole table is published
 * @param rowFilterDigest a digest of the row filter, or empty
 */
record PublicationFingerprint(
    String version, long toastOid, long filterOid, String rowFilterDigest) {
  static final PublicationFingerprint NONE = new PublicationFingerprint("", -1, 0, "");

  /**
   * Whether the log may lack changes since an earlier fingerprint.
   *
   * <p>Making a table unlogged or logged rewrites it. So do VACUUM FULL, CLUSTER and TRUNCATE, but
   * they keep its TOAST table. Without one, they cannot be told apart.
   */
  boolean mayHaveMissedChangesSince(PublicationFingerprint old, boolean rewritten) {
    boolean moved = !old.version.isEmpty() && !version.isEmpty() && !old.version.equals(version);
    return moved || (rewritten && toastOid >= 0 && (toastOid == 0 || toastOid != old.toastOid));
  }

  /**
   * Whether the row filter was replaced. Renaming a column changes the filter's text, but not its
   * oid.
   */
  boolean filtersOtherRowsThan(PublicationFingerprint old) {
    return !rowFilterDigest.isEmpty()
        && filterOid != old.filterOid
        && !rowFilterDigest.equals(old.rowFilterDigest);
  }

  void writeTo(ObjectNode fingerprint) {
    if (!equals(NONE)) {
      fingerprint
          .putArray("publication")
          .add(version)
          .add(toastOid)
          .add(filterOid)
          .add(rowFilterDigest);
    }
  }

  static PublicationFingerprint readFrom(JsonNode fingerprint) {
    JsonNode json = fingerprint.path("publication");
    return json.isMissingNode()
        ? NONE
        : new PublicationFingerprint(
            json.path(0).asText(),
            json.path(1).asLong(),
            json.path(2).asLong(),
            json.path(3).asText());
  }
}
