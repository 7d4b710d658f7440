package dev.firn.writer.spec;

import java.nio.file.Path;

/**
 * What a writer needs besides its table.
 *
 * @param pipeline the name under which positions are stored
 * @param cacheFolder where to keep key indexes and large pending commits; safe to delete
 * @param bufferBytes how much of a pending commit to hold in memory
 */
public record WriterSettings(String pipeline, Path cacheFolder, long bufferBytes) {}
