package dev.firn.engine.internal.job;

import dev.firn.engine.context.PipelineContext;
import java.util.function.Consumer;

/**
 * What has to be done to a table in the lake before it can be planned.
 *
 * @param doing a sentence for the table's status meanwhile
 */
public record LakeWork(String doing, Consumer<PipelineContext> step) {}
