package dev.firn.source.contract;

import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.stream.IntStream;

/** Makes up changes from a fixed seed, and knows which rows they leave. */
public final class ItemModel {
  private static final List<String> NAMES =
      Arrays.asList("plain", "Zürich 東京 🙂", "it's \"quoted\" \\ \n", "", null);

  private final Map<Long, Item> rows = new TreeMap<>();
  private final Random random = new Random(1);
  private long lastId;
  private boolean hasNotes;

  /** The rows by id, in that order. The map is the model's own. */
  public Map<Long, Item> rows() {
    return rows;
  }

  public long lastId() {
    return lastId;
  }

  public boolean hasNotes() {
    return hasNotes;
  }

  /** From now on, every row that changes gets a note. */
  public void addNotes() {
    hasNotes = true;
  }

  public List<ItemChange> inserts(int count) {
    return IntStream.range(0, count).mapToObj(i -> change(++lastId, true)).toList();
  }

  /** Ten updates, deletes and inserts, also of keys that were deleted. */
  public List<ItemChange> mixedChanges() {
    return IntStream.range(0, 10)
        .mapToObj(i -> random.nextInt(5) == 0 ? ++lastId : 1 + random.nextLong(40))
        .map(id -> change(id, !rows.containsKey(id) || random.nextInt(4) > 0))
        .toList();
  }

  private ItemChange change(long id, boolean stays) {
    String name = NAMES.get(random.nextInt(NAMES.size()));
    Item after = new Item(id, name, random.nextLong(), hasNotes ? "note " + id : null);
    return stays
        ? new ItemChange(rows.put(id, after), after)
        : new ItemChange(rows.remove(id), null);
  }
}
