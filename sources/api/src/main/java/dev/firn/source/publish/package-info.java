/** How the engine publishes changes to a message broker without depending on its client. */
@NullMarked
package dev.firn.source.publish;

import org.jspecify.annotations.NullMarked;
