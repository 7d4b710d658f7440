package dev.firn.columnar.keys;

import java.nio.ByteBuffer;

/** Inclusive bounds on a column's values, serialized as in Iceberg's manifests. */
public record ColumnBounds(ByteBuffer lower, ByteBuffer upper) {}
