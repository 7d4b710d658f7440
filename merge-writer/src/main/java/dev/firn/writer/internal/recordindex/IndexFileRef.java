package dev.firn.writer.internal.recordindex;

import static java.util.stream.Collectors.joining;

import dev.firn.writer.internal.files.UncommittedFiles;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.iceberg.TableMetadata;

/**
 * An index file as the table's property lists it. The checksum is the footer's, which has those of
 * the blocks, so no other content passes for the file that is meant.
 */
public record IndexFileRef(String id, long entries, int footerBytes, int checksum) {
  private static final Pattern TEXT =
      Pattern.compile("([0-9a-f-]{36}):(\\d{1,12}):([1-9]\\d{1,7}):([0-9a-f]{1,8})");

  /** Leaves out what it cannot read, which only costs requests. */
  static List<IndexFileRef> parse(String property) {
    List<IndexFileRef> refs = new ArrayList<>();
    for (String item : property.split(",", -1)) {
      Matcher parts = TEXT.matcher(item);
      if (parts.matches()) {
        refs.add(
            new IndexFileRef(
                parts.group(1),
                Long.parseLong(parts.group(2)),
                Integer.parseInt(parts.group(3)),
                Integer.parseUnsignedInt(parts.group(4), 16)));
      }
    }
    return refs;
  }

  public static String toProperty(List<IndexFileRef> refs) {
    return refs.stream().map(IndexFileRef::toText).collect(joining(","));
  }

  /** A property that was copied from another table thus never leads to that table's files. */
  public static String location(TableMetadata table, String id) {
    return table.location() + "/metadata/" + UncommittedFiles.prefix(table) + id + ".keys";
  }

  long footerOffset() {
    return entries * Long.BYTES;
  }

  private String toText() {
    return id + ":" + entries + ":" + footerBytes + ":" + Integer.toHexString(checksum);
  }
}
