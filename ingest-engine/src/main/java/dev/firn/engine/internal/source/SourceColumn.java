package dev.firn.engine.internal.source;

import org.apache.iceberg.types.Type;

/**
 * A column of a source table.
 *
 * @param id stays with the column when it is renamed, and is never reused within the table
 * @param declaredType the type in the source's words
 * @param type the Iceberg type that holds it; the id of a list's element means nothing
 * @param hasDefault whether the source supplies a value when a writer gives none
 */
public record SourceColumn(
    int id, String name, String declaredType, Type type, boolean nullable, boolean hasDefault) {}
