import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** Keeps 20,000 direct buffers of 1,000 bytes, outside the Java heap. */
public class App {
    static final List<ByteBuffer> kept = new ArrayList<>();

    static void loadImage() {
        kept.add(ByteBuffer.allocateDirect(1000));
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 20000; i++) {
            loadImage();
        }
    }
}
