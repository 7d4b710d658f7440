package dev.firn.cli.internal.command;

import static java.util.stream.Collectors.joining;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.address.LakeAddress;
import dev.firn.catalog.remote.PluginCatalogProperties;
import dev.firn.catalog.remote.RemoteLake;
import dev.firn.engine.config.HttpSettings;
import dev.firn.engine.config.PipelineSettings;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(name = "trino-config", description = "Print a Trino catalog file that reads the lake.")
public final class TrinoConfigCommand extends PipelineCommand {
  @Option(
      names = "--direct",
      description = "Read an embedded lake's own catalog, even though the file has http.")
  boolean direct;

  @Option(
      names = "--plugin",
      description =
          "Print the file of a second catalog, in which Firn's plugin shows all tables as of one"
              + " checkpoint.")
  boolean plugin;

  @Option(
      names = "--plugin-dir",
      paramLabel = "FOLDER",
      description = "As --plugin, and also copy the plugin into Trino's folder of plugins.")
  @Nullable Path pluginDir;

  @Option(
      names = "--iceberg-catalog",
      paramLabel = "NAME",
      description = "For the plugin: the first catalog's name in Trino, if not the pipeline's.")
  @Nullable String icebergCatalog;

  @Override
  int execute(PipelineSettings settings, PrintWriter out) {
    Optional<HttpSettings> http =
        settings.lake().folder().isPresent() && !direct
            ? settings.service().http()
            : Optional.empty();
    Map<String, String> properties;
    if (plugin || pluginDir != null) {
      if (pluginDir != null) {
        TrinoPluginFolder.install(pluginDir);
      }
      properties = pluginCatalog(settings, http, out);
    } else if (icebergCatalog != null) {
      throw new FirnException.BadSettings(
          "--iceberg-catalog is for the plugin's catalog. Add --plugin, or leave it out.");
    } else {
      properties = icebergCatalog(settings, http, out);
    }
    properties.forEach((key, value) -> out.println(key + "=" + escape(value)));
    return ExitStatus.DONE;
  }

  private Map<String, String> pluginCatalog(
      PipelineSettings settings, Optional<HttpSettings> http, PrintWriter out) {
    String first = icebergCatalog == null ? settings.name() : icebergCatalog;
    LakeAddress lake =
        http.<LakeAddress>map(
                service -> new RemoteLake(Map.of("type", "rest", "uri", service + "/iceberg")))
            .orElse(settings.lake().address());
    Map<String, String> properties = PluginCatalogProperties.of(lake, settings.name(), first);
    out.println(
        "# Save as etc/catalog/%1$s_firn.properties, beside %1$s.properties from firn trino-config. Trino 483."
            .formatted(escape(first)));
    out.println(
        "# Every node needs the plugin, which --plugin-dir copies, and this line in"
            + " etc/jvm.config:");
    out.println("#   " + PluginCatalogProperties.JVM_OPTION);
    if (http.flatMap(HttpSettings::token).isPresent()) {
      properties.put(PluginCatalogProperties.LAKE_CATALOG_PREFIX + "token", "${ENV:FIRN_TOKEN}");
    }
    if (properties.values().stream().anyMatch(value -> value.startsWith("${ENV:"))) {
      out.println("# Give Trino the environment variables below, with the pipeline file's values.");
    }
    return properties;
  }

  private static Map<String, String> icebergCatalog(
      PipelineSettings settings, Optional<HttpSettings> http, PrintWriter out) {
    Map<String, String> properties = new LinkedHashMap<>(settings.lake().trinoProperties());
    boolean embedded = settings.lake().folder().isPresent();
    out.println(
        "# Save as etc/catalog/"
            + settings.name()
            + ".properties. Trino 480 or later"
            + (embedded ? ", with the lake's folder at the same path." : "."));
    if (http.isPresent()) {
      out.println("# It reads through firn run or firn serve, so one of them must be running.");
      properties.keySet().removeIf(key -> key.startsWith("iceberg.jdbc-catalog."));
      properties.put("iceberg.catalog.type", "rest");
      properties.put("iceberg.rest-catalog.uri", http.get() + "/iceberg");
      if (http.get().token().isPresent()) {
        out.println("# Give Trino http.token in the environment variable FIRN_TOKEN.");
        properties.put("iceberg.rest-catalog.security", "OAUTH2");
        properties.put("iceberg.rest-catalog.oauth2.token", "${ENV:FIRN_TOKEN}");
      }
    } else if (embedded) {
      out.println(
          "# Copy sqlite-jdbc-*.jar from Firn's lib folder into Trino's plugin/iceberg folder.");
    }
    out.println(
        "# For joins that agree, add a second catalog with firn trino-config --plugin-dir.");
    return properties;
  }

  /** A properties file is read as Latin-1, with backslash escapes. */
  private static String escape(String value) {
    return value
        .chars()
        .mapToObj(
            c ->
                c < ' ' || c > '~' || c == '\\'
                    ? "\\u" + HexFormat.of().toHexDigits((char) c)
                    : Character.toString(c))
        .collect(joining());
  }
}
