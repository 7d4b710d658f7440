package dev.firn.columnar.batch;

import static java.util.stream.Collectors.joining;

import dev.firn.catalog.table.FirnColumns;
import dev.firn.columnar.arrow.GrowableBytes;
import dev.firn.columnar.arrow.SpillFile;
import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.arrow.Vectors;
import it.unimi.dsi.fastutil.ints.IntArrayList;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.channels.Channels;
import java.nio.channels.ReadableByteChannel;
import java.nio.channels.WritableByteChannel;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.ObjIntConsumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types.NestedField;
import org.jspecify.annotations.Nullable;

/**
 * Row changes to one table, in the order of the source's log: an Arrow vector per column, and for
 * each row an {@link Operation}. Not thread-safe.
 *
 * <p>A source leaves the filling to the row batcher and the column writers of {@code
 * dev.firn.source.column}, and needs only {@link Operation} from here. They add a row in three
 * steps:
 *
 * <ol>
 *   <li>They call {@link #setOrigin}, if the row starts a transaction.
 *   <li>They set each value in {@link #vector} at the index {@link #size}. A value that is not set
 *       is null. In place of a value they may call {@link #markAbsent}, {@link #rescue} or {@link
 *       #patch}.
 *   <li>They call {@link #endRow}.
 * </ol>
 *
 * <p>The other methods are for the engine and the merge writer, which read a finished batch.
 */
public final class ChangeBatch implements AutoCloseable {
  /** What a row stands for. */
  public enum Operation {
    /** A new row. It replaces a row that already has its key. */
    INSERT,
    /** The row's new state. */
    UPDATE,
    /** The old key, or in a keyless table the old row, of the update in the next row. */
    BEFORE,
    /** The key, or in a keyless table the whole row, to remove. */
    DELETE;

    /** The event that a table of events stores for this operation, unless a copy read the row. */
    public RowEventType event() {
      return switch (this) {
        case INSERT -> RowEventType.CREATE;
        case BEFORE -> RowEventType.UPDATE_PREIMAGE;
        case UPDATE -> RowEventType.UPDATE_POSTIMAGE;
        case DELETE -> RowEventType.DELETE;
      };
    }

    /** Whether it takes a key or a row away, rather than giving a new state. */
    public boolean removes() {
      return this == DELETE || this == BEFORE;
    }
  }

  /**
   * A number, or a list of numbers, that was rescued.
   *
   * @param floating whether the source may mean it as a floating-point number
   */
  public record RescuedNumber(int column, String text, boolean floating) {}

  /** How a table that remembers deleted keys treats the batch. Only the merge writer sets it. */
  public enum Role {
    CHANGES,
    /** Deletes that Firn makes itself. Their keys are not remembered. */
    SWEEP,
    /** A batch without rows, at which the table forgets the keys deleted so far. */
    FRESH_START
  }

  private static final Operation[] OPERATIONS = Operation.values();

  /** The heap that the merge writer needs per row, which for a narrow row is most of its cost. */
  private static final int MERGE_BYTES_PER_ROW = 96;

  private final List<NestedField> fields;
  private final List<FieldVector> vectors;
  private final GrowableBytes operations = new GrowableBytes();
  private final Map<String, String> rescuedInRow = new LinkedHashMap<>();
  private final BitSet rescuedColumns = new BitSet();
  private final List<RescuedNumber> rescuedNumbers = new ArrayList<>();
  private final BitSet absentColumns = new BitSet();
  private final BitSet[] absentRows;
  private final BitSet partialRows = new BitSet();
  private final List<ChangeOrigin> origins = new ArrayList<>();
  private final IntArrayList originStarts = new IntArrayList();
  private final CellPatches patches = new CellPatches();
  private final boolean holdsEvents;
  private Role role = Role.CHANGES;
  private boolean hasOnlyInserts = true;
  private int rescuedValues;
  private long sourceBytes;
  private long maxSourceBytes = Long.MAX_VALUE;

  /** Takes a field per column of the table, and last that of the rescued values. */
  public ChangeBatch(List<NestedField> fields, BufferAllocator allocator) {
    this.fields = fields;
    this.holdsEvents =
        fields.stream().anyMatch(field -> field.name().equals(FirnColumns.EVENT_NUMBER));
    this.vectors = Vectors.create(fields, allocator);
    this.absentRows = new BitSet[fields.size()];
    Arrays.setAll(absentRows, unused -> new BitSet(0));
  }

  /** A batch that belongs to no table, for tests and benchmarks of decoders. */
  public static ChangeBatch standalone(List<Type> columns, BufferAllocator allocator) {
    List<NestedField> fields = new ArrayList<>();
    columns.forEach(
        type -> fields.add(NestedField.optional(fields.size() + 1, "c" + fields.size(), type)));
    fields.add(FirnColumns.rescuedFieldAfter(fields.size()));
    return new ChangeBatch(fields, allocator);
  }

  /** The vector of a column, by its index among the table's columns. */
  public FieldVector vector(int column) {
    return vectors.get(column);
  }

  /** The number of finished rows, which is the index of the row being filled. */
  public int size() {
    return operations.size();
  }

  /**
   * Sets the transaction of the current row and of those after it. Rows that a copy has read have
   * none.
   */
  @SuppressWarnings("ReferenceEquality") // only spares repeats
  public void setOrigin(ChangeOrigin origin) {
    if (origins.isEmpty() || origins.get(origins.size() - 1) != origin) {
      origins.add(origin);
      originStarts.add(size());
    }
  }

  /** Marks a column of the current row as absent: unlike null, it keeps the row's old value. */
  public void markAbsent(int column) {
    absentColumns.set(column);
    absentRows[column].set(size());
  }

  /**
   * Marks the current row as partial: a column that the table gains later counts as absent from it,
   * and not as null.
   */
  public void markPartial() {
    partialRows.set(size());
  }

  /** Keeps the exact text of a value of the current row that its column cannot hold. */
  public void rescue(int column, String text) {
    rescuedColumns.set(column);
    rescuedInRow.put(fields.get(column).name(), text);
  }

  /**
   * Rescues a number, and notes it so that the engine can widen the column to a type that holds it.
   */
  public void rescue(RescuedNumber number) {
    rescue(number.column, number.text);
    rescuedNumbers.add(number);
  }

  /** The numbers that were rescued, in order. */
  public List<RescuedNumber> rescuedNumbers() {
    return Collections.unmodifiableList(rescuedNumbers);
  }

  /**
   * Has a column of the current row take its earlier value, a JSON text, and edit it, after any
   * patches that the cell has already. If that text was rescued, or the column holds no strings,
   * the result is rescued. A table of events keeps the cell's patches themselves as its rescued
   * text, in the form <code>{"$patch":[…]}</code>.
   */
  public void patch(int column, JsonPatch patch) {
    NestedField field = fields.get(column);
    if (field.type().isNestedType()) {
      throw new IllegalArgumentException("The column " + field.name() + " holds no JSON to patch");
    }
    patches.add(column, size(), patch);
    if (!holdsEvents) {
      markAbsent(column);
    }
    if (field.type().typeId() != Type.TypeID.STRING) {
      rescuedColumns.set(column);
    }
  }

  /** Finishes the current row, and starts the next. */
  @SuppressWarnings("EnumOrdinal") // one byte a row, read back only by this process
  public void endRow(Operation operation) {
    if (holdsEvents && !patches.columns().isEmpty()) {
      for (int column : patches.columns().stream().toArray()) {
        Stream<String> texts = patches.of(column, size()).stream().map(JsonPatch::toString);
        rescue(column, texts.collect(joining(",", "{\"$patch\":[", "]}")));
      }
      patches.clear();
    }
    if (!rescuedInRow.isEmpty()) {
      VectorValues.set(rescuedVector(), size(), rescuedInRow);
      rescuedValues += rescuedInRow.size();
      rescuedInRow.clear();
    }
    operations.put(operation.ordinal());
    hasOnlyInserts &= operation == Operation.INSERT;
  }

  /**
   * Counts about how large a row was in the source, and says whether the batch has reached a limit:
   * the given one, or its own.
   */
  public boolean addSourceBytes(long rowBytes, long limit) {
    sourceBytes += rowBytes;
    return sourceBytes >= Math.min(limit, maxSourceBytes);
  }

  /** Asks whoever fills the batch to hand it on at this size, also after {@link #clear}. */
  public void limitSourceBytes(long limit) {
    maxSourceBytes = limit;
  }

  /** How large the rows were in the source, or if that did not say, how large they are here. */
  public long sourceBytes() {
    return sourceBytes > 0 ? sourceBytes : Vectors.bytes(sealedVectors(), 0, size());
  }

  /** The number of finished rows that have an operation. */
  public int count(Operation operation) {
    int count = 0;
    for (int row = 0; row < size(); row++) {
      count += operation(row) == operation ? 1 : 0;
    }
    return count;
  }

  /** The number of values in finished rows that were rescued. */
  public int rescuedValues() {
    return rescuedValues;
  }

  /** The ids of the fields that have, or by a patch may get, a rescued value. */
  public Set<Integer> rescuedFields() {
    return rescuedColumns.stream()
        .mapToObj(column -> fields.get(column).fieldId())
        .collect(Collectors.toSet());
  }

  /** Ends the batch, and returns a vector per column and last the rescued values. */
  public List<FieldVector> sealedVectors() {
    seal();
    return Collections.unmodifiableList(vectors);
  }

  /** Empties the batch and keeps its memory. */
  public void clear() {
    Vectors.reset(vectors);
    operations.truncate(0);
    patches.clear();
    origins.clear();
    originStarts.clear();
    hasOnlyInserts = true;
    rescuedColumns.clear();
    rescuedNumbers.clear();
    rescuedValues = 0;
    sourceBytes = 0;
    absentColumns.stream().forEach(column -> absentRows[column].clear());
    absentColumns.clear();
    partialRows.clear();
  }

  @Override
  public void close() {
    Vectors.close(vectors);
  }

  /** Makes the vectors readable. No row may be added after it. */
  public void seal() {
    if (size() > 0 && operation(size() - 1) == Operation.BEFORE) {
      throw new IllegalArgumentException("A batch ends between an old key and its update");
    }
    Vectors.seal(vectors, size());
  }

  /** A vector per column, and last the rescued values. */
  public List<FieldVector> vectors() {
    return vectors;
  }

  public FieldVector rescuedVector() {
    return vectors.get(vectors.size() - 1);
  }

  /** The columns that have, or by a patch may get, a rescued value. The set is not a copy. */
  public BitSet rescuedColumns() {
    return rescuedColumns;
  }

  /** The text of a rescued value, or null if the value was not rescued. */
  public @Nullable String rescuedText(int column, int row) {
    return rescuedColumns.get(column)
        ? VectorValues.rescuedText(rescuedVector(), row, fields.get(column).name())
        : null;
  }

  public CellPatches patches() {
    return patches;
  }

  public Role role() {
    return role;
  }

  public ChangeBatch withRole(Role newRole) {
    role = newRole;
    return this;
  }

  /** The columns that are absent from at least one row. The set is not a copy. */
  public BitSet absentColumns() {
    return absentColumns;
  }

  public boolean isAbsent(int column, int row) {
    return absentRows[column].get(row);
  }

  /**
   * Ends a row with the absent columns and the patches of another batch's row. The caller copies
   * the values.
   *
   * @param columns for each column here, its index in the other batch, or -1
   */
  public void endRowLike(ChangeBatch other, int row, int[] columns, Operation operation) {
    boolean partial = other.partialRows.get(row);
    partialRows.set(size(), partial);
    for (int column = 0;
        (partial || !other.absentColumns.isEmpty()) && column < columns.length;
        column++) {
      int source = columns[column];
      if (source < 0 ? partial : other.isAbsent(source, row)) {
        markAbsent(column);
      }
      for (JsonPatch patch : source < 0 ? List.<JsonPatch>of() : other.patches.of(source, row)) {
        patches.add(column, size(), patch);
      }
    }
    endRow(operation);
  }

  public Operation operation(int row) {
    return OPERATIONS[operations.array()[row]];
  }

  /** The transaction of the last row, if that has one. */
  public Optional<ChangeOrigin> lastOrigin() {
    return origins.isEmpty() ? Optional.empty() : Optional.of(origins.get(origins.size() - 1));
  }

  /** Passes the number of each row with its transaction, if it has one. */
  public void forEachRow(ObjIntConsumer<@Nullable ChangeOrigin> action) {
    int next = 0;
    for (int row = 0; row < size(); row++) {
      while (next < origins.size() && originStarts.getInt(next) <= row) {
        next++;
      }
      action.accept(next == 0 ? null : origins.get(next - 1), row);
    }
  }

  public boolean hasOnlyInserts() {
    return hasOnlyInserts;
  }

  /** The memory that the batch holds, plus what merging it will need. */
  public long estimatedBytes() {
    long bytes = (long) MERGE_BYTES_PER_ROW * size() + patches.bytes();
    for (FieldVector vector : vectors) {
      // Vectors double as they grow, and a small one still has a minimum.
      bytes += 1024 + vector.getBufferSize() * 3L / 2;
    }
    return bytes;
  }

  /** Serializes a sealed batch, for a spill file or another process. */
  public void writeTo(WritableByteChannel channel) throws IOException {
    DataOutputStream out =
        new DataOutputStream(new BufferedOutputStream(Channels.newOutputStream(channel)));
    out.writeInt(size());
    out.write(operations.array(), 0, size());
    writeBits(out, rescuedColumns);
    writeBits(out, partialRows);
    writeBits(out, absentColumns);
    for (int column : absentColumns.stream().toArray()) {
      writeBits(out, absentRows[column]);
    }
    out.writeUTF(role.name());
    patches.writeTo(out);
    out.flush();
    SpillFile.write(vectors, channel);
  }

  /** Reads what {@link #writeTo} wrote, which leaves out the origins. */
  public void readFrom(ReadableByteChannel channel, BufferAllocator allocator) throws IOException {
    DataInputStream in = new DataInputStream(Channels.newInputStream(channel));
    for (byte operation : in.readNBytes(in.readInt())) {
      endRow(OPERATIONS[operation]);
    }
    rescuedColumns.or(readBits(in));
    partialRows.or(readBits(in));
    absentColumns.or(readBits(in));
    for (int column : absentColumns.stream().toArray()) {
      absentRows[column] = readBits(in);
    }
    role = Role.valueOf(in.readUTF());
    patches.readFrom(in);
    SpillFile.read(channel, vectors, allocator);
  }

  private static void writeBits(DataOutputStream out, BitSet bits) throws IOException {
    byte[] bytes = bits.toByteArray();
    out.writeInt(bytes.length);
    out.write(bytes);
  }

  private static BitSet readBits(DataInputStream in) throws IOException {
    return BitSet.valueOf(in.readNBytes(in.readInt()));
  }
}
