package dev.firn.engine.internal.settings;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.internal.Failures;
import java.io.IOException;
import java.nio.charset.CharacterCodingException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;

/** Loads and checks a pipeline file. Every complaint names the line and the key. */
public final class PipelineFile {
  private static final Duration DEFAULT_INTERVAL = Duration.ofSeconds(10);
  private static final long DEFAULT_MAX_ROWS = 500_000;
  private static final long DEFAULT_RECOPY_BYTES = 100L << 30;

  private PipelineFile() {}

  public static PipelineSettings load(Path file, Map<String, String> environment) {
    Node root = YamlReader.read(file.toString(), text(file), environment);
    root.allowKeys(
        "name",
        "source",
        "lake",
        "commit", "maintenance", "compatibility",
        "recopy-max-size",
        "cache-dir",
        "tables");
    Path folder = requireNonNull(file.toAbsolutePath().getParent());
    Compatibility compatibility = TableRules.compatibility(root, Compatibility.BACKWARD);
    return new PipelineSettings(
        name(root.require("name")),
        PostgresSettings.read(root.require("source")),
        lake(root.require("lake"), folder),
        commit(root.find("commit")), MaintenanceSettings.read(root.find("maintenance")),
        root.find("cache-dir")
            .map(node -> path(node, folder))
            .orElse(folder.resolve(".firn-cache")),
        root.find("recopy-max-size").map(Node::bytes).orElse(DEFAULT_RECOPY_BYTES),
        TableRules.read(root, compatibility));
  }

  /** A time as the file writes it, such as {@code 4m}. */
  public static Optional<Duration> parseDuration(String text) {
    return Node.parseDuration(text);
  }

  private static String text(Path file) {
    try {
      String text = Files.readString(file);
      return text.startsWith("\uFEFF") ? text.substring(1) : text;
    } catch (NoSuchFileException e) {
      throw new FirnException.BadSettings(
          "There is no pipeline file " + file + ". Write one, or name yours with -c FILE.", e);
    } catch (CharacterCodingException e) {
      throw new FirnException.BadSettings(file + " is not UTF-8 text. Save it as UTF-8.", e);
    } catch (IOException e) {
      throw new FirnException.BadSettings(
          "Cannot read " + file + ": " + Failures.describe(e) + ".", e);
    }
  }

  private static String name(Node name) {
    if (!name.text().matches("[a-z0-9_]{1,48}")) {
      String valid = name.text().toLowerCase(Locale.ROOT).replaceAll("[^a-z0-9_]", "_");
      throw name.error(
          "becomes part of a replication slot's name, so it takes up to 48 lower-case letters,"
              + " digits and underscores."
              + (valid.isEmpty() || valid.length() > 48 ? "" : " Did you mean \"" + valid + "\"?"));
    }
    return name.text();
  }

  private static PipelineSettings.LakeSettings lake(Node lake, Path folder) {
    lake.allowKeys("path", "format-version", "namespace-prefix");
    Path path = path(lake.require("path"), folder);
    if (path.toString().matches(".*[?#].*")) {
      throw lake.require("path")
          .error("leads to " + path + ", but table locations cannot hold ? or #");
    }
    Optional<Node> prefix = lake.find("namespace-prefix");
    if (prefix.isPresent() && !prefix.get().text().matches("[a-z0-9_]*")) {
      throw prefix.get().error("takes only lower-case letters, digits and underscores");
    }
    return new PipelineSettings.LakeSettings(
        path,
        lake.find("format-version").map(version -> (int) version.number(2, 3)).orElse(3),
        prefix.map(Node::text).orElse(""));
  }

  private static PipelineSettings.CommitSettings commit(Optional<Node> commit) {
    commit.ifPresent(node -> node.allowKeys("interval", "max-rows"));
    return new PipelineSettings.CommitSettings(
        commit.flatMap(node -> node.find("interval")).map(Node::duration).orElse(DEFAULT_INTERVAL),
        commit
            .flatMap(node -> node.find("max-rows"))
            .map(rows -> rows.number(1, Integer.MAX_VALUE))
            .orElse(DEFAULT_MAX_ROWS));
  }

  private static Path path(Node node, Path folder) {
    String text = node.text();
    if (text.isBlank() || text.contains("://") || text.contains("\0")) {
      throw node.error("must be a folder on this machine");
    }
    return folder
        .resolve(text.startsWith("~/") ? System.getProperty("user.home") + text.substring(1) : text)
        .normalize();
  }
}
