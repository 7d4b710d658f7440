package dev.firn.columnar.batch;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Locale;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.VarCharVector;

/** What happened to a row. The column {@code FirnColumns#EVENT} holds the name in lower case. */
public enum RowEventType {
  READ,
  CREATE,
  UPDATE_PREIMAGE,
  UPDATE_POSTIMAGE,
  DELETE,
  /** Only in a table of events: the source's table was emptied. */
  TRUNCATE,
  /** Only in a table of events: some are missing here, and every row is read again. */
  GAP;

  @SuppressWarnings("ImmutableEnumChecker") // never leaves the class
  private final byte[] label = name().toLowerCase(Locale.ROOT).getBytes(UTF_8);

  public void writeTo(FieldVector vector, int row) {
    ((VarCharVector) vector).setSafe(row, label);
  }
}
