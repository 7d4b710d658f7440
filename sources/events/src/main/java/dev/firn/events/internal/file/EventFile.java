package dev.firn.events.internal.file;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.source.support.Digests;
import java.io.EOFException;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.RandomAccessFile;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.nio.file.attribute.FileTime;
import java.security.MessageDigest;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.List;
import java.util.regex.Pattern;
import java.util.zip.CRC32C;
import java.util.zip.CheckedInputStream;
import java.util.zip.GZIPInputStream;
import java.util.zip.ZipException;

/**
 * A file as it was at one moment.
 *
 * @param name its path below the source's folder
 * @param identity the file system's, by which a file that took another's name is told from it
 */
record EventFile(String name, Path path, long size, FileTime modified, String identity) {
  /** How much of each end of a file goes into its digest. */
  private static final int SAMPLE_BYTES = 4096;

  private static final int DIGEST_BYTES = 6;

  /** What programs call a file that they are still writing, or that is no data. */
  private static final Pattern IGNORED =
      Pattern.compile("(?is)[._].*|.*(\\.(tmp|part|partial|inprogress)|~)");

  /** A file, or those in a folder and below it, in the order that they are read. */
  static List<EventFile> list(Path root) throws IOException {
    if (!Files.isDirectory(root)) {
      return List.of(stat(requireNonNull(root.getFileName()).toString(), root));
    }
    List<EventFile> files = new ArrayList<>();
    collect(root, "", files);
    files.sort(Comparator.comparing(EventFile::name, FilePosition.NAME_ORDER));
    return files;
  }

  private static void collect(Path folder, String prefix, List<EventFile> files)
      throws IOException {
    try (DirectoryStream<Path> entries = Files.newDirectoryStream(folder)) {
      for (Path entry : entries) {
        String name = requireNonNull(entry.getFileName()).toString();
        if (IGNORED.matcher(name).matches()) {
          continue;
        }
        try {
          if (Files.isDirectory(entry)) {
            collect(entry, prefix + name + "/", files);
          } else {
            files.add(stat(prefix + name, entry));
          }
        } catch (NoSuchFileException e) {
          // It was removed meanwhile, unless it is a link that leads nowhere.
          if (Files.isSymbolicLink(entry)) {
            throw e;
          }
        }
      }
    }
  }

  private static EventFile stat(String name, Path path) throws IOException {
    BasicFileAttributes attributes = Files.readAttributes(path, BasicFileAttributes.class);
    if (!attributes.isRegularFile()) {
      throw new FirnException.BadSettings(
          path
              + " is a pipe or a device, which cannot be read again. To read standard input, set"
              + " source.path to \"-\".");
    }
    return new EventFile(
        name,
        path,
        attributes.size(),
        attributes.lastModifiedTime(),
        String.valueOf(attributes.fileKey()));
  }

  /** Whether it is the file of a position, or one that is read later. */
  boolean isAtOrAfter(FilePosition position) {
    return FilePosition.NAME_ORDER.compare(name, position.name()) >= 0;
  }

  EventFile refresh() throws IOException {
    return stat(name, path);
  }

  boolean isGzip() throws IOException {
    try (InputStream in = Files.newInputStream(path)) {
      return (in.read() | in.read() << 8) == GZIPInputStream.GZIP_MAGIC;
    }
  }

  LineSplitter open() throws IOException {
    return new LineSplitter(name, content());
  }

  /** The CRC-32C of all its bytes, after any decompression, in hex. Empty if it is damaged. */
  String checksum() throws IOException {
    try (CheckedInputStream in = new CheckedInputStream(content(), new CRC32C())) {
      in.transferTo(OutputStream.nullOutputStream());
      return HexFormat.of().toHexDigits((int) in.getChecksum().getValue());
    } catch (EOFException | ZipException e) {
      return "";
    }
  }

  private InputStream content() throws IOException {
    boolean gzip = isGzip();
    InputStream in = new FileInputStream(path.toFile());
    try {
      return gzip ? new GZIPInputStream(in, 1 << 16) : in;
    } catch (IOException e) {
      in.close();
      throw e;
    }
  }

  /** Whether the file starts with the bytes that came before a position. */
  boolean hasPrefix(FilePosition position) throws IOException {
    try (LineSplitter lines = open()) {
      return lines.skipTo(position);
    } catch (EOFException | ZipException e) {
      return false;
    }
  }

  /** A short hash of the name, the size, and both ends of the bytes up to that size. */
  String sampleDigest() throws IOException {
    MessageDigest digest = Digests.sha256();
    digest.update((name + "/" + size).getBytes(UTF_8));
    try (RandomAccessFile file = new RandomAccessFile(path.toFile(), "r")) {
      byte[] sample = new byte[(int) Math.min(size, SAMPLE_BYTES)];
      for (long from : new long[] {0, size - sample.length}) {
        file.seek(from);
        digest.update(sample, 0, Math.max(0, file.read(sample)));
      }
    }
    return Base64.getEncoder().encodeToString(Arrays.copyOf(digest.digest(), DIGEST_BYTES));
  }
}
