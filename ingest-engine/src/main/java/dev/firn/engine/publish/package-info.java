/**
 * Sends the lake's committed changes to a message broker, as a named consumer of the change feed.
 */
@NullMarked
package dev.firn.engine.publish;

import org.jspecify.annotations.NullMarked;
