package dev.firn.source;

import dev.firn.catalog.FirnException;
import dev.firn.source.config.ConfigNode;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.ServiceConfigurationError;
import java.util.ServiceLoader;
import java.util.TreeMap;

/** The kinds of source on the class path, by their {@code type}. */
public final class SourceFactories {
  private final Map<String, List<SourceFactory>> factories = new TreeMap<>();

  SourceFactories(Iterable<SourceFactory> found) {
    try {
      for (SourceFactory factory : found) {
        for (String type : factory.types()) {
          factories.computeIfAbsent(type, key -> new ArrayList<>()).add(factory);
        }
      }
    } catch (ServiceConfigurationError | LinkageError e) {
      throw new FirnException.BadSettings(
          "A source on the class path cannot be loaded: %s. Remove its jar, or add the jars that it needs."
              .formatted(e.getMessage()),
          e);
    }
  }

  /** Uses Firn's own class loader, because a host such as Flink may give the thread another. */
  public static SourceFactories load() {
    return new SourceFactories(
        ServiceLoader.load(SourceFactory.class, SourceFactories.class.getClassLoader()));
  }

  /** Takes the folder that relative paths start from. */
  public SourceSettings read(ConfigNode source, Path folder) {
    String type = typeOf(source);
    List<SourceFactory> matching = factories.getOrDefault(type, List.of());
    if (matching.size() > 1) {
      throw source
          .require("type")
          .error(
              "is %s, which several sources on the class path claim: %s. Remove all but one of their jars"
                  .formatted(
                      type, matching.stream().map(each -> each.getClass().getName()).toList()));
    }
    return matching.get(0).read(source, folder);
  }

  /** See {@link SourceFactory#hasWatermarks}. It reads only the source's {@code type}. */
  public boolean hasWatermarks(ConfigNode source) {
    return factories.getOrDefault(typeOf(source), List.of()).stream()
        .anyMatch(SourceFactory::hasWatermarks);
  }

  public String typeOf(ConfigNode source) {
    return source.require("type").oneOf(factories.keySet().toArray(String[]::new));
  }
}
