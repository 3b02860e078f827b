import io.pyroscope.labels.v2.LabelsSet;
import io.pyroscope.labels.v2.Pyroscope;

/** Burns CPU and memory until it is killed. The agent is set up by the environment. */
public class Busy {
    static volatile Object kept;
    static volatile long result;

    static void hotFunction() {
        long total = 1;
        for (long number = 1; number < 20_000_000; number++) {
            total = total * 31 + number % 7;
        }
        result = total;
    }

    static void allocate() {
        for (int round = 0; round < 20; round++) {
            kept = new byte[100_000];
        }
    }

    public static void main(String[] arguments) {
        while (true) {
            Pyroscope.LabelsWrapper.run(new LabelsSet("endpoint", "checkout"), Busy::hotFunction);
            allocate();
        }
    }
}
