package dev.firn.source.config;

/** Which schema changes a table accepts, in Avro's terms. */
public enum SchemaCompatibility {
  /** The lake's new schema can hold every row that was written with the old one. */
  BACKWARD,
  /** The old schema can read rows written with the new one. */
  FORWARD,
  FULL,
  NONE
}
