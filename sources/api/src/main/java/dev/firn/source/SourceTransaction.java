package dev.firn.source;

/**
 * A transaction of the log.
 *
 * @param end the position right after it
 * @param id tells it from one that ends at the same position in another history of the database
 */
public record SourceTransaction(SourcePosition end, String id) {}
