package dev.firn.columnar.arrow;

import java.io.EOFException;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.channels.ReadableByteChannel;
import java.nio.channels.WritableByteChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.VectorLoader;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.VectorUnloader;
import org.apache.arrow.vector.ipc.ReadChannel;
import org.apache.arrow.vector.ipc.WriteChannel;
import org.apache.arrow.vector.ipc.message.ArrowRecordBatch;
import org.apache.arrow.vector.ipc.message.MessageSerializer;

/** Arrow batches on local disk. The file has no name, so a killed process leaves nothing. */
public final class SpillFile implements AutoCloseable {
  private final FileChannel file;

  /** Makes the file in a folder, or if that cannot be written in the system's temporary one. */
  public SpillFile(Path folder) throws IOException {
    this.file =
        FileChannel.open(
            create(folder),
            StandardOpenOption.READ,
            StandardOpenOption.WRITE,
            StandardOpenOption.DELETE_ON_CLOSE);
  }

  /** The channel, for callers that store data of their own between the batches. */
  public FileChannel channel() {
    return file;
  }

  /** The free space of the disk on which a spill file for a folder would be. */
  public static long usableBytes(Path folder) {
    return usedFolder(folder).toFile().getUsableSpace();
  }

  /** The folder in which a spill file for a folder would be. */
  public static Path usedFolder(Path folder) {
    File wanted = folder.toFile();
    boolean usable = (wanted.mkdirs() || wanted.isDirectory()) && wanted.canWrite();
    return usable ? folder : Path.of(System.getProperty("java.io.tmpdir"));
  }

  /** Writes bytes at a position. Several threads may do so at once. */
  public void writeFully(ByteBuffer bytes, long position) throws IOException {
    long at = position;
    while (bytes.hasRemaining()) {
      at += file.write(bytes, at);
    }
  }

  /** Fills a buffer from a position. Several threads may do so at once. */
  public void readFully(ByteBuffer target, long position) throws IOException {
    long at = position;
    while (target.hasRemaining()) {
      int count = file.read(target, at);
      if (count < 0) {
        throw new EOFException("A spill file ends early");
      }
      at += count;
    }
  }

  /** Appends sealed vectors, and returns where they start. */
  public long append(List<FieldVector> vectors) throws IOException {
    long start = file.size();
    write(vectors, file.position(start));
    return start;
  }

  /** Writes sealed vectors as an Arrow IPC record batch. */
  public static void write(List<FieldVector> vectors, WritableByteChannel out) throws IOException {
    try (ArrowRecordBatch buffers =
        new VectorUnloader(new VectorSchemaRoot(vectors)).getRecordBatch()) {
      MessageSerializer.serialize(new WriteChannel(out), buffers);
    }
  }

  /**
   * Replaces the vectors' content with the batch that starts there, and leaves the file at its end.
   */
  public void read(long start, List<FieldVector> vectors, BufferAllocator allocator)
      throws IOException {
    read(file.position(start), vectors, allocator);
  }

  /** Replaces the vectors' content with what {@link #write} wrote. */
  public static void read(
      ReadableByteChannel in, List<FieldVector> vectors, BufferAllocator allocator)
      throws IOException {
    try (ArrowRecordBatch buffers =
        MessageSerializer.deserializeRecordBatch(new ReadChannel(in), allocator)) {
      new VectorLoader(new VectorSchemaRoot(vectors)).load(buffers);
    }
  }

  @Override
  public void close() {
    try {
      file.close();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static Path create(Path folder) throws IOException {
    try {
      return Files.createTempFile(Files.createDirectories(folder), "spill-", null);
    } catch (IOException e) {
      return Files.createTempFile("firn-spill-", null);
    }
  }
}
