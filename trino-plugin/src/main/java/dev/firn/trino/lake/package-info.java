/** How the plugin reads a lake and its checkpoints, from within Trino's process. */
@NullMarked
package dev.firn.trino.lake;

import org.jspecify.annotations.NullMarked;
