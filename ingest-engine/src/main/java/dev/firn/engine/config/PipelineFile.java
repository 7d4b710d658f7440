package dev.firn.engine.config;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.failure.Failures;
import dev.firn.source.SourceFactories;
import dev.firn.source.SourceSettings;
import dev.firn.source.config.ConfigNode;
import dev.firn.source.config.SchemaCompatibility;
import dev.firn.source.table.Mask;
import java.io.IOException;
import java.nio.charset.CharacterCodingException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;

/** Loads and checks a pipeline file. Every error names the line and the key. */
public final class PipelineFile {
  private static final Duration DEFAULT_INTERVAL = Duration.ofSeconds(10);
  private static final long DEFAULT_MAX_ROWS = 500_000;
  private static final long DEFAULT_RECOPY_BYTES = 100L << 30;

  private PipelineFile() {}

  public static PipelineSettings load(Path file, Map<String, String> environment) {
    return parse(text(file), file, environment);
  }

  /** Takes a text as if it stood in the file. */
  public static PipelineSettings parse(String text, Path file, Map<String, String> environment) {
    return read(YamlReader.read(file.toString(), text, environment), file);
  }

  /** The source's {@code type}, read without loading any driver. */
  public static String sourceType(String text, Path file, Map<String, String> environment) {
    return SourceFactories.load()
        .typeOf(YamlReader.read(file.toString(), text, environment).require("source"));
  }

  static PipelineSettings read(ConfigNode root, Path file) {
    root.allowKeys(
        "name",
        "source",
        "lake",
        "commit",
        "copy",
        "maintenance",
        "compatibility",
        "recopy-max-size",
        "cache-dir",
        "mask-key",
        "tables",
        "paused",
        "schedule",
        "http",
        "publish",
        "notify");
    Path folder = requireNonNull(file.toAbsolutePath().getParent());
    SchemaCompatibility compatibility =
        TableRuleParser.compatibility(root, SchemaCompatibility.BACKWARD);
    Optional<Mask> keyedMask = ColumnRuleParser.keyedMask(root);
    String name = name(root.require("name"));
    SourceSettings source = SourceFactories.load().read(root.require("source"), folder);
    LakeSettings lake = LakeSettings.read(root.require("lake"), folder);
    return new PipelineSettings(
        name,
        source,
        lake,
        commit(root.find("commit")),
        CopySettings.read(root.find("copy")),
        MaintenanceSettings.read(root.find("maintenance"), lake),
        root.find("cache-dir").map(node -> node.path(folder)).orElse(folder.resolve(".firn-cache")),
        root.find("recopy-max-size").map(ConfigNode::bytes).orElse(DEFAULT_RECOPY_BYTES),
        keyedMask,
        TableRuleParser.read(root, compatibility, keyedMask),
        ServiceSettings.read(root),
        root.find("publish").map(node -> PublishSettings.read(node, name)),
        root.find("notify").map(NotifySettings::read));
  }

  /** A time as the file writes it, such as {@code 4m}. */
  public static Optional<Duration> parseDuration(String text) {
    return ConfigNode.parseDuration(text);
  }

  public static String text(Path file) {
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

  static String name(ConfigNode name) {
    if (!name.text().matches("[a-z0-9_]{1,48}")) {
      String valid = name.text().toLowerCase(Locale.ROOT).replaceAll("[^a-z0-9_]", "_");
      throw name.error(
          "becomes part of a replication slot's name, so it takes up to 48 lower-case letters,"
              + " digits and underscores."
              + (valid.isEmpty() || valid.length() > 48 ? "" : " Did you mean \"" + valid + "\"?"));
    }
    return name.text();
  }

  private static PipelineSettings.CommitSettings commit(Optional<ConfigNode> commit) {
    commit.ifPresent(node -> node.allowKeys("interval", "max-rows"));
    return new PipelineSettings.CommitSettings(
        commit
            .flatMap(node -> node.find("interval"))
            .map(ConfigNode::duration)
            .orElse(DEFAULT_INTERVAL),
        commit
            .flatMap(node -> node.find("max-rows"))
            .map(rows -> rows.number(1, Integer.MAX_VALUE))
            .orElse(DEFAULT_MAX_ROWS));
  }
}
