package dev.firn.events.internal.file;

import dev.firn.catalog.concurrent.DaemonThreads;
import java.io.IOException;
import java.io.InputStream;
import java.io.PushbackInputStream;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;
import java.util.IdentityHashMap;
import java.util.zip.GZIPInputStream;
import org.jspecify.annotations.Nullable;

/**
 * Standard input, kept as it comes so that it can be read again. The file has no name in any
 * folder, and goes with the process. Thread-safe.
 */
final class StdinSpool {
  private static final IdentityHashMap<InputStream, StdinSpool> BY_STREAM = new IdentityHashMap<>();

  private final FileChannel file;
  private long size;
  private boolean ended;
  private @Nullable IOException failure;

  private StdinSpool(FileChannel file) {
    this.file = file;
  }

  /** There is one for the process, as a second would get only some of the input. */
  static synchronized StdinSpool ofStandardInput(Path folder) throws IOException {
    InputStream in = System.in;
    StdinSpool spool = BY_STREAM.get(in);
    if (spool == null) {
      Path path = Files.createTempFile(Files.createDirectories(folder), "stdin", null);
      StdinSpool fresh =
          new StdinSpool(
              FileChannel.open(
                  path,
                  StandardOpenOption.READ,
                  StandardOpenOption.WRITE,
                  StandardOpenOption.DELETE_ON_CLOSE));
      DaemonThreads.newThread("firn-stdin", () -> fresh.fill(in)).start();
      BY_STREAM.put(in, fresh);
      spool = fresh;
    }
    return spool;
  }

  synchronized long size() {
    return size;
  }

  /** Whether nothing more will come. Throws if the input did not end properly. */
  synchronized boolean hasEnded() throws IOException {
    if (failure != null) {
      throw failure;
    }
    return ended;
  }

  /** A stream of all the input that has arrived so far. */
  InputStream open() {
    return new InputStream() {
      private long offset;

      @Override
      public int read() throws IOException {
        byte[] one = new byte[1];
        return read(one, 0, 1) < 0 ? -1 : one[0] & 0xff;
      }

      @Override
      public int read(byte[] bytes, int from, int length) throws IOException {
        int count = file.read(ByteBuffer.wrap(bytes, from, length), offset);
        offset += Math.max(0, count);
        return count;
      }
    };
  }

  private void fill(InputStream source) {
    try {
      PushbackInputStream raw =
          new PushbackInputStream(source, 2) {
            /**
             * Java looks for the next member of a gzip stream only if this says that bytes are
             * there.
             */
            @Override
            public int available() {
              return 1;
            }
          };
      byte[] magic = raw.readNBytes(2);
      raw.unread(magic);
      InputStream in =
          Arrays.equals(magic, new byte[] {0x1f, (byte) 0x8b}) ? new GZIPInputStream(raw) : raw;
      byte[] bytes = new byte[1 << 16];
      for (int count = in.read(bytes); count >= 0; count = in.read(bytes)) {
        ByteBuffer chunk = ByteBuffer.wrap(bytes, 0, count);
        while (chunk.hasRemaining()) {
          file.write(chunk);
        }
        synchronized (this) {
          size += count;
        }
      }
      synchronized (this) {
        ended = true;
      }
    } catch (IOException e) {
      synchronized (this) {
        failure = e;
      }
    }
  }
}
