package dev.firn.engine.config;

import static java.util.Objects.requireNonNull;

import dev.firn.source.SourceFactories;
import dev.firn.source.config.ConfigNode;
import java.nio.file.Path;
import java.util.Map;

/**
 * The part of a pipeline file that {@code firn wait} reads. The variables of the rest need not be
 * set, so a scheduler needs none of the source's secrets.
 *
 * @param hasWatermarks whether that type of source can tell up to when the lake is complete
 */
public record WaitSettings(
    String name, LakeSettings lake, String sourceType, boolean hasWatermarks) {
  public static WaitSettings load(Path file, Map<String, String> environment) {
    ConfigNode root =
        YamlReader.read(
            file.toString(),
            PipelineFile.text(file),
            environment,
            key -> key.equals("name") || key.equals("source.type") || key.startsWith("lake."));
    SourceFactories sources = SourceFactories.load();
    return new WaitSettings(
        PipelineFile.name(root.require("name")),
        LakeSettings.read(root.require("lake"), requireNonNull(file.toAbsolutePath().getParent())),
        sources.typeOf(root.require("source")),
        sources.hasWatermarks(root.require("source")));
  }
}
