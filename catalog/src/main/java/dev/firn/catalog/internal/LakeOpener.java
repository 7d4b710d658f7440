package dev.firn.catalog.internal;

import java.nio.file.Path;
import java.util.Map;

/**
 * What the factories of {@code Lake} call. Every package that opens a lake uses {@code Lake} and
 * {@code FirnException}, so {@code Lake} finds its opener through {@link java.util.ServiceLoader}
 * rather than import it. For the same reason the results, which are lakes, are not declared so.
 */
public interface LakeOpener {
  AutoCloseable embedded(Path folder);

  AutoCloseable connect(Map<String, String> properties);
}
