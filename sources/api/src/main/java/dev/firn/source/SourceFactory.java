package dev.firn.source;

import dev.firn.source.config.ConfigNode;
import java.nio.file.Path;
import java.util.List;

/**
 * A kind of source. Firn finds it with {@link java.util.ServiceLoader}, so it needs a public
 * constructor without parameters, and its name in the jar's {@code META-INF/services}.
 *
 * <p>Every factory on the class path is instantiated whenever a pipeline file is read, on any
 * thread. So it keeps no state, and loads no driver before {@link #read}.
 */
public interface SourceFactory {
  /** The values of {@code source.type} that select it, in lower case. */
  List<String> types();

  /**
   * Reads and checks the {@code source} of a pipeline file, without connecting to anything. It
   * throws {@link ConfigNode#error} for a value that is wrong.
   *
   * @param folder the one that relative paths start from
   */
  SourceSettings read(ConfigNode source, Path folder);

  /**
   * Whether its sources implement {@code SupportsWatermark}. {@code firn wait} asks here, as it has
   * no access to the source.
   */
  default boolean hasWatermarks() {
    return false;
  }
}
