package dev.firn.source.contract;

import java.util.LinkedHashMap;
import java.util.Map;

/** A row of the contract's table. The note is null until the table has that column. */
public record Item(long id, String name, long qty, String note) {
  /** The columns but the key, as a document or an event has them. */
  public Map<String, Object> fields() {
    Map<String, Object> fields = new LinkedHashMap<>();
    fields.put("name", name);
    fields.put("qty", qty);
    if (note != null) {
      fields.put("note", note);
    }
    return fields;
  }
}
