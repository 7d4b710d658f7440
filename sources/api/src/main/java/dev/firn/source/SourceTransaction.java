package dev.firn.source;

/**
 * A transaction of the log.
 *
 * @param end the position right after it
 * @param id tells it from one that ends at the same position after the database was restored from a
 *     backup
 */
public record SourceTransaction(SourcePosition end, String id) {}
