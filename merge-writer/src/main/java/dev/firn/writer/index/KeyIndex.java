package dev.firn.writer.index;

import dev.firn.columnar.keys.KeyList;
import it.unimi.dsi.fastutil.ints.Int2ObjectOpenHashMap;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.roaringbitmap.RoaringBitmap;

/**
 * Maps a key to the data file and row that hold it. It is only a cache, and may be lost at any
 * time.
 *
 * <p><b>What it knows.</b> For each data file, the index has a set of <i>covered</i> rows, and one
 * rule holds: a key leads to a covered row exactly when that row is live and has the key. So a hit
 * is final, and a miss is final once every row that could have the key is covered. The caller
 * covers rows as it writes them, and page by page as lookups need them; nothing builds the whole
 * index.
 *
 * <p><b>Staying true.</b> Data files never change, so the rule can only break when a file leaves
 * the table or its deletes change behind the index's back. Each file therefore has a fingerprint of
 * the delete files that it had in the snapshot that the index reflects. {@link #reconcile} forgets
 * each file whose fingerprint is not the table's, and keeps the rest. Forgetting takes constant
 * time: slots name a file by a number that is never reused, and a slot with an unknown number
 * counts as empty. The same step undoes a commit that did not succeed, because a file with
 * uncommitted deletes has no fingerprint.
 *
 * <p>Not thread-safe.
 */
public final class KeyIndex implements AutoCloseable {
  /** What {@link #find} returns for a key that no covered row has. */
  public static final long ABSENT = SlotTable.ABSENT;

  /** The address of a key whose row is deleted and has no successor. */
  public static final long REMOVED = 1;

  private static final int FORMAT = 1;
  private static final String UNCOMMITTED = "?";
  private static final int MAX_REUSABLE_ID = 1 << 27;

  /** The index's files are not as they were written. {@link #clear} mends that. */
  public static final class DamagedException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    DamagedException(Path file) {
      super(file + " is damaged");
    }
  }

  /** A data file as the index knows it. */
  public static final class IndexedFile {
    private final int id;
    private final String location;
    private final RoaringBitmap covered = new RoaringBitmap();
    private String fingerprint;

    private IndexedFile(int id, String location, String fingerprint) {
      this.id = id;
      this.location = location;
      this.fingerprint = fingerprint;
    }

    public String location() {
      return location;
    }

    /** The covered rows. Add to them after putting their keys. */
    public RoaringBitmap covered() {
      return covered;
    }
  }

  private final IndexFolder folder;
  private final String keyType;
  private final Map<String, IndexedFile> byLocation = new HashMap<>();
  private final Int2ObjectOpenHashMap<IndexedFile> byId = new Int2ObjectOpenHashMap<>();
  private SlotTable slots;
  private int nextId = 1;

  private KeyIndex(IndexFolder folder, String keyType) throws IOException {
    this.folder = folder;
    this.keyType = keyType;
    DataInputStream saved = folder.takeManifest().orElse(null);
    if (saved != null && saved.readInt() == FORMAT && saved.readUTF().equals(keyType)) {
      nextId = saved.readInt();
      if (nextId <= MAX_REUSABLE_ID) {
        for (int left = saved.readInt(); left > 0; left--) {
          add(saved.readInt(), saved.readUTF(), saved.readUTF()).covered.deserialize(saved);
        }
        slots = SlotTable.load(folder.path(), saved);
        return;
      }
    }
    nextId = 1;
    folder.deleteFiles();
    slots = SlotTable.create(folder.path(), 0, 0);
  }

  /**
   * Opens the index kept in a folder, or an empty one.
   *
   * @param keyType names the key's encoding; an index that was saved under another is dropped
   */
  public static KeyIndex open(Path path, String keyType) throws IOException {
    IndexFolder folder = IndexFolder.acquire(path);
    try {
      return new KeyIndex(folder, keyType);
    } catch (IOException | RuntimeException e) {
      folder.close();
      throw e;
    }
  }

  public static void delete(Path path) throws IOException {
    if (Files.isDirectory(path)) {
      try (IndexFolder folder = IndexFolder.acquire(path)) {
        folder.deleteFiles();
      }
    }
  }

  /** Forgets the files whose fingerprint the table no longer has; null stands for none. */
  public void reconcile(Function<String, @Nullable String> fingerprints) {
    for (IndexedFile file : List.copyOf(byLocation.values())) {
      if (!file.fingerprint.equals(fingerprints.apply(file.location))) {
        byLocation.remove(file.location);
        byId.remove(file.id);
      }
    }
  }

  /**
   * Takes the table's fingerprints after a commit that holds every change made through this index.
   */
  public void committed(Function<String, @Nullable String> fingerprints) {
    for (IndexedFile file : byLocation.values()) {
      file.fingerprint = Objects.requireNonNullElse(fingerprints.apply(file.location), UNCOMMITTED);
    }
    reconcile(fingerprints);
  }

  /** The file at a location, which gets the fingerprint if the index does not know it yet. */
  public IndexedFile file(String location, @Nullable String fingerprint) {
    IndexedFile file = byLocation.get(location);
    return file != null
        ? file
        : add(nextId++, location, Objects.requireNonNullElse(fingerprint, UNCOMMITTED));
  }

  /**
   * The address of each of some keys, for {@link #fileAt} and {@link #rowAt}, or {@link #ABSENT}.
   */
  public long[] find(KeyList keys, int[] wanted) {
    long[] addresses = new SlotOrderedKeys(keys, wanted).get(slots);
    for (int i = 0; i < addresses.length; i++) {
      addresses[i] = addresses[i] != ABSENT && isKnown(addresses[i]) ? addresses[i] : ABSENT;
    }
    return addresses;
  }

  public IndexedFile fileAt(long address) {
    return byId.get((int) (address >>> Integer.SIZE));
  }

  public static int rowAt(long address) {
    return (int) address;
  }

  /** Makes room for more keys in one step. */
  public void reserve(long keys) throws IOException {
    if (!slots.hasRoom(keys)) {
      slots = slots.rebuild(folder.path(), this::isKnown, keys);
    }
  }

  public static long rowAddress(IndexedFile file, int row) {
    return (long) file.id << Integer.SIZE | row;
  }

  /** Takes a {@link #rowAddress} or {@link #REMOVED} for each of some keys. */
  public void put(KeyList keys, int[] wanted, long[] addresses) throws IOException {
    new SlotOrderedKeys(keys, wanted)
        .put(
            addresses,
            (key, offset, length, address) -> {
              reserve(1);
              slots.put(key, offset, length, address);
            });
  }

  /** Records that rows of a file are deleted in a change that is not committed yet. */
  public void markUncommitted(IndexedFile file) {
    file.fingerprint = UNCOMMITTED;
  }

  public void clear() throws IOException {
    byLocation.clear();
    byId.clear();
    slots.delete();
    slots = SlotTable.create(folder.path(), 0, 0);
  }

  /** Saves the index for the next run. */
  @Override
  public void close() throws IOException {
    try (folder;
        SlotTable table = slots) {
      ByteArrayOutputStream bytes = new ByteArrayOutputStream();
      DataOutputStream out = new DataOutputStream(bytes);
      out.writeInt(FORMAT);
      out.writeUTF(keyType);
      out.writeInt(nextId);
      out.writeInt(byLocation.size());
      for (IndexedFile file : byLocation.values()) {
        out.writeInt(file.id);
        out.writeUTF(file.location);
        out.writeUTF(file.fingerprint);
        file.covered.runOptimize();
        file.covered.serialize(out);
      }
      table.save(out);
      folder.putManifest(bytes.toByteArray());
    }
  }

  private boolean isKnown(long address) {
    return byId.containsKey((int) (address >>> Integer.SIZE));
  }

  private IndexedFile add(int id, String location, String fingerprint) {
    IndexedFile file = new IndexedFile(id, location, fingerprint);
    byLocation.put(location, file);
    byId.put(id, file);
    return file;
  }
}
