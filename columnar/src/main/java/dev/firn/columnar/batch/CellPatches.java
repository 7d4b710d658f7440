package dev.firn.columnar.batch;

import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The patches of a batch, by cell. */
public final class CellPatches {
  /** What a patch costs in the heap besides its text. */
  private static final int OVERHEAD_BYTES = 200;

  private final Map<Long, List<JsonPatch>> cells = new HashMap<>();
  private final BitSet columns = new BitSet();
  private long bytes;

  public void add(int column, int row, JsonPatch patch) {
    cells.computeIfAbsent(cell(column, row), unused -> new ArrayList<>(1)).add(patch);
    columns.set(column);
    bytes += OVERHEAD_BYTES + patch.value().length();
  }

  public List<JsonPatch> of(int column, int row) {
    return columns.get(column) ? cells.getOrDefault(cell(column, row), List.of()) : List.of();
  }

  public BitSet columns() {
    return columns;
  }

  long bytes() {
    return bytes;
  }

  public void clear() {
    cells.clear();
    columns.clear();
    bytes = 0;
  }

  void writeTo(DataOutputStream out) throws IOException {
    out.writeInt(cells.values().stream().mapToInt(List::size).sum());
    for (Map.Entry<Long, List<JsonPatch>> cell : cells.entrySet()) {
      for (JsonPatch patch : cell.getValue()) {
        out.writeLong(cell.getKey());
        patch.writeTo(out);
      }
    }
  }

  void readFrom(DataInputStream in) throws IOException {
    for (int left = in.readInt(); left > 0; left--) {
      add(in.readInt(), in.readInt(), JsonPatch.readFrom(in));
    }
  }

  private static long cell(int column, int row) {
    return (long) column << Integer.SIZE | row;
  }
}
