package dev.firn.engine.internal.source;

/**
 * A {@link SourceTable} that can be recognised after a rename, so that its hidden columns stay
 * hidden.
 */
public interface SupportsLineage {
  Lineage lineage();

  static Lineage lineageOf(SourceTable table) {
    return table instanceof SupportsLineage known ? known.lineage() : Lineage.UNKNOWN;
  }
}
