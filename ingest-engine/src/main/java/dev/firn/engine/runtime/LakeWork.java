package dev.firn.engine.runtime;

import dev.firn.engine.context.PipelineContext;
import java.util.function.Consumer;

/**
 * What has to be done to a table in the lake before it can be planned.
 *
 * @param doing a sentence for the table's status meanwhile
 */
record LakeWork(String doing, Consumer<PipelineContext> step) {}
