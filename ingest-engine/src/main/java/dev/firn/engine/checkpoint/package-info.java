/**
 * Stores and reads a pipeline's checkpoints, and detects gaps between them and the source's log.
 */
@NullMarked
package dev.firn.engine.checkpoint;

import org.jspecify.annotations.NullMarked;
