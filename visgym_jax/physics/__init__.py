"""The arm: its model, its kinematics, and two engines that step it. Units are metres, kilograms and seconds."""
